#pragma once

// Data sets, their readers and batches. None of this needs the compiler: link `weft::data`.

#include "weft/data/csv.h"
#include "weft/data/dataset.h"
#include "weft/data/loader.h"
#include "weft/data/names.h"
#include "weft/data/readers.h"
#include "weft/data/synthetic.h"
#include "weft/data/transforms.h"
