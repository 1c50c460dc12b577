// A model's plan, with every index checked. docs/file-format.md describes the tables.
#pragma once

#include <string>
#include <vector>

#include "body_plan.h"
#include "tables.h"

namespace mbsg {

constexpr int MAX_L = 8;
constexpr int NO_FAR = -1;
constexpr int LISTED = -1;  // in place of the orders of a coupling that lists its entries
constexpr int MAX_PROBES = 128;
constexpr int UNIT_TILE = 8;  // units that are worked out together

struct Sum {
  int channel, far, target;
};  // values[target] = Σ_slots R (far value) Y_l
struct Run {
  int l;
  bool is_hop;
  Span sums;
};  // sums of one l
struct Channel {
  int polynomial, weighting;
};  // a polynomial times an element weight
struct Step {
  int left, right;
  Span entries;
  int left_l, right_l, factors;  // if it is not LISTED: the first row of its complex factors
};  // a coupling of two branches
struct Entry {
  int a, b;
  double factor;
};  // factor · left[a] · right[b]
struct Target {
  int offset, width;
  Span terms;
};  // a branch, and the steps or sources it adds up
struct Function {
  int left, right, width, weighting;
};  // the dot product of two branches
struct Wall {
  int density;
  double onset, strength;
};  // strength · max(0, values[density] / onset - 1)⁵

struct Input {
  int left, right, width;
};  // a dot product that the units read

// Empty if the model has none.
struct Embedding {
  int first_input = 0, first_unit = 0, first_slope = 0;  // among the values
  std::vector<Input> inputs;
  Table weights, biases, rests;
};

// One pass over the neighbours within a shell's cutoff.
struct Sweep {
  bool is_sent;  // its sums are for the neighbours' hops
  int shell;
  Span polynomials, channels, runs;
  Span learned = {};  // columns of `splines`
  int highest_l = 0;
  bool has_hops = false;
  int channel_count() const { return polynomials.size() + channels.size() + learned.size(); }
};

struct Plan {
  explicit Plan(const Tables &file);

  std::vector<std::string> elements;
  std::string baseline;  // empty, or what the user must add back
  double cutoff = 0;     // Å, of the neighbour list
  int size = 0;          // values per atom; adjoints follow them
  int sent = 0;          // values per atom that neighbours read
  int intervals = 0;     // of each spline

  Table one_body, masses, polynomials, ranges, weights, harmonics, cores, screening;
  Table amplitudes, complex_factors, splines;
  std::vector<Sweep> sweeps;
  std::vector<Run> runs;
  std::vector<Sum> sums;
  std::vector<Channel> channels;
  std::vector<Target> forward, reverse, dots;
  std::vector<Step> steps;
  std::vector<Entry> entries;
  std::vector<int> sources;
  std::vector<Wall> walls;
  Embedding embedding;
  BodyPlan bodies;

  // For the extrapolation grade; empty if the model has none.
  std::vector<Function> functions;
  Table sketch, norms;

  int element_count() const { return int(elements.size()); }
  double reach(int shell, int centre) const;  // the longest of its cutoffs

 private:
  void read_splines(const Tables &file);
  void read_sweeps(const Tables &file);
  void read_products(const Tables &file);
  void read_dots(const Tables &file);
  void read_embedding(const Tables &file);
  void read_walls(const Tables &file);
  void read_grade(const Tables &file);
};

}  // namespace mbsg
