#pragma once

// Readers of image data sets. Images are f32[N, channels, rows, columns] in [0, 1], and labels i64[N].
// Every file may be compressed with gzip.

#include <filesystem>

#include "weft/data/dataset.h"

namespace weft::data {

/// Reads an IDX file, the format of MNIST, in the type and shape that it declares. Nothing is scaled.
Tensor load_idx(const std::filesystem::path& path);

/// Which part of a data set to read.
enum class Split { train, test };

/// Reads MNIST, or a data set with its file names such as Fashion-MNIST, from a folder.
Dataset load_mnist(const std::filesystem::path& folder, Split split);

/// Reads the binary version of CIFAR-10 from a folder, or from "cifar-10-batches-bin" within it.
Dataset load_cifar10(const std::filesystem::path& folder, Split split);

}  // namespace weft::data
