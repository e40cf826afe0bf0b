/* Reads lines of cells with a comma after each, the first of them names, and prints a label for each other
 * line. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "m.h"

enum { most_rows = 1000, most_cells = 16 };

static _Alignas(64) char workspace[M_WORKSPACE_BYTES];
static double x[most_rows][M_IN_X_COLUMNS_COUNT], labels[most_rows];
static double probabilities[most_rows][M_OUT_PREDICT_PROBA_COLUMNS_COUNT];

int main(void) {
  const m_column* columns = m_in_x_columns();
  int places[most_cells];
  int64_t rows = -1;
  for (char line[256]; rows < most_rows && fgets(line, sizeof line, stdin); ++rows) {
    char *cell = line, *end;
    for (int i = 0; i < most_cells && (end = strchr(cell, ',')); ++i, cell = end + 1) {
      *end = 0;
      if (rows < 0) places[i] = m_find_column(columns, M_IN_X_COLUMNS_COUNT, cell);
      if (rows < 0 || places[i] < 0) continue;
      const m_column* column = &columns[places[i]];
      x[rows][places[i]] = !*cell                   ? NAN
                           : column->category_count ? m_find_category(column, cell)
                                                    : strtod(cell, NULL);
    }
  }
  const int status = m_run_rows(workspace, rows, x[0], labels, probabilities[0]);
  if (status != 0) return puts(m_error(status)), 1;
  puts(m_out_predict_columns()->name);
  for (int64_t row = 0; row < rows; ++row) puts(m_out_predict_columns()->categories[(int)labels[row]]);
  return 0;
}
