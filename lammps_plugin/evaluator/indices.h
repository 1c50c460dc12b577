// Reading indices from a model file, which may be damaged.
#pragma once

#include <cmath>
#include <string>

#include "plan.h"

namespace mbsg {

// A table whose numbers can only be read together with the range they must lie in.
class Indices {
 public:
  Indices(const Tables &file, const std::string &name, int columns)
      : file_(file), name_("plan." + name), table_(file.table(name_, columns)) {}

  int rows() const { return table_.rows; }
  int get(int row, int column, int lowest, int highest) const {
    const double number = table_[row][column];
    if (number < lowest || number > highest || number != std::floor(number)) refuse(row);
    return int(number);
  }
  Span span(int row, int column, int limit) const {
    const int first = get(row, column, 0, limit);
    return {first, get(row, column + 1, first, limit)};
  }
  int width(int row, int column) const {
    const int width = get(row, column, 1, 2 * MAX_L + 1);
    if (width % 2 == 0) refuse(row);
    return width;
  }
  void refuse(int row) const {
    file_.require(false, "index in row " + std::to_string(row + 1) + " of " + name_);
  }

 private:
  const Tables &file_;
  std::string name_;
  const Table &table_;
};

}  // namespace mbsg
