#include "tables.h"

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <locale>
#include <sstream>
#include <stdexcept>

namespace mbsg {
namespace {

constexpr char NEWEST = '5';  // each version adds to the one before
constexpr std::size_t MAX_BYTES = std::size_t(256) << 20;

struct Line {
  int number;
  std::string text;  // words, one space apart
};

std::string read_text(const std::string &path) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw std::runtime_error("cannot read " + path);
  std::string text;
  std::vector<char> chunk(1 << 16);
  while (stream.read(chunk.data(), chunk.size()).gcount() > 0) {
    text.append(chunk.data(), stream.gcount());
    if (text.size() > MAX_BYTES)
      throw std::runtime_error(path + " is larger than the 256 MB a model file may have");
  }
  const std::string byte_order_mark = "\xEF\xBB\xBF";
  return text.compare(0, 3, byte_order_mark) == 0 ? text.substr(3) : text;
}

std::vector<Line> content_lines(const std::string &text) {
  std::vector<Line> lines;
  Line line{1, ""};
  for (const char c : text + '\n') {
    if (c == '\n' || c == '\r') {
      if (!line.text.empty() && line.text.back() == ' ') line.text.pop_back();
      if (!line.text.empty() && line.text[0] != '#') lines.push_back(line);
      line = {line.number + (c == '\n'), ""};
    } else if (c != ' ' && c != '\t') {
      line.text += c;
    } else if (!line.text.empty() && line.text.back() != ' ') {
      line.text += ' ';
    }
  }
  return lines;
}

// CRC-32, as in zlib.
std::string checksum(const std::vector<Line> &lines) {
  std::uint32_t crc = 0xFFFFFFFF;
  for (const Line &line : lines)
    for (const unsigned char byte : line.text + '\n') {
      crc ^= byte;
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
    }
  char digits[9];
  std::snprintf(digits, sizeof digits, "%08x", unsigned(~crc));
  return digits;
}

// The lines from the header to just before the checksum.
std::vector<Line> checked_lines(const std::string &path) {
  std::vector<Line> lines = content_lines(read_text(path));
  if (lines.empty() || lines[0].text.rfind("mbsg ", 0) != 0)
    throw std::runtime_error(path + " is not a model file: it does not start with 'mbsg'");
  if (lines[0].text.size() != 6 || lines[0].text[5] < '1' || lines[0].text[5] > NEWEST)
    throw std::runtime_error(path + " has format version " + lines[0].text.substr(5, 20) +
                             ", and this plugin reads up to " + NEWEST +
                             ": upgrade mbpot and rebuild the plugin to read a newer file");
  const Line end = lines.back();
  lines.pop_back();
  const std::string where = "line " + std::to_string(end.number);
  if (end.text.rfind("end ", 0) != 0)
    throw std::runtime_error(path + " is truncated: it stops at " + where +
                             ", before its 'end' line");
  if (end.text != "end " + checksum(lines))
    throw std::runtime_error(path + " is corrupt or was edited: the checksum in " + where +
                             " differs");
  return lines;
}

}  // namespace

Tables::Tables(const std::string &path) : path_(path) {
  const std::vector<Line> lines = checked_lines(path);
  std::istringstream words;
  words.imbue(std::locale::classic());
  std::size_t at = 0;
  const auto expect = [&](bool condition) {
    if (!condition) require(false, "entry in line " + std::to_string(lines[at].number));
  };
  const auto next_line = [&] {
    expect(at + 1 < lines.size());
    words.clear();
    words.str(lines[++at].text);
  };
  while (at + 1 < lines.size()) {
    next_line();
    std::string kind, name;
    expect(words >> kind >> name && (kind == "value" || kind == "table"));
    if (kind == "value") {
      std::getline(words >> std::ws, values_[name]);
      continue;
    }
    Table &table = tables_[name] = Table();
    expect(words >> table.rows >> table.columns && table.rows >= 0 && table.columns >= 0);
    for (int row = 0; row < table.rows; ++row) {
      next_line();
      for (int column = 0; column < table.columns; ++column) {
        double number = 0;
        expect(words >> number && std::isfinite(number));
        table.numbers.push_back(number);
      }
      expect(words.eof());
    }
  }
}

void Tables::require(bool condition, const std::string &what) const {
  if (!condition) throw std::runtime_error(path_ + " is corrupt: bad " + what);
}

const Table &Tables::table(const std::string &name, int columns, long rows) const {
  require(has(name), "or missing table " + name);
  const Table &found = tables_.at(name);
  require(found.columns == columns && (rows < 0 || found.rows == rows), "shape of " + name);
  return found;
}

std::string Tables::text(const std::string &name) const {
  require(values_.count(name) > 0, "or missing value " + name);
  const std::string &json = values_.at(name);
  require(json.size() >= 2 && json.front() == '"' && json.back() == '"', "value " + name);
  return json.substr(1, json.size() - 2);
}

}  // namespace mbsg
