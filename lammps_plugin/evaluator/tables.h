// The text container of a .mbsg file: named tables of numbers and named JSON values.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace mbsg {

struct Table {
  int rows = 0, columns = 0;
  std::vector<double> numbers;  // row by row, all finite
  const double *operator[](int row) const { return numbers.data() + std::size_t(row) * columns; }
};

// Rows first..stop of another table.
struct Span {
  int first, stop;
  int size() const { return stop - first; }
};

// Construction and look-ups throw std::runtime_error, naming the file and the cause.
class Tables {
 public:
  explicit Tables(const std::string &path);

  bool has(const std::string &name) const { return tables_.count(name) > 0; }
  // `rows` is checked too, unless it is negative.
  const Table &table(const std::string &name, int columns, long rows = -1) const;
  int columns(const std::string &name) const { return tables_.at(name).columns; }
  // A JSON string without its quotes; escapes stay as they are.
  std::string text(const std::string &name) const;
  void require(bool condition, const std::string &what) const;

 private:
  std::string path_;
  std::map<std::string, std::string> values_;
  std::map<std::string, Table> tables_;
};

}  // namespace mbsg
