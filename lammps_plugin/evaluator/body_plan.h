// The plan of the `distances` functions, with every index checked. See mbpot/model/bodies.py.
#pragma once

#include <vector>

#include "tables.h"

namespace mbsg {

constexpr double MAX_CUTOFF = 20;  // Å
constexpr int MOST_ATOMS = 5, MOST_PAIRS = 10;

struct BodyAtom {
  int element, parent, predecessor;
  double cutoff;  // of the bond to its parent
};
struct BodyPair {
  int a, b;
  Span polynomials;
  double outer, width;   // of the core
  double cutoff, taper;  // 0 if the pair is no bond
};
struct BodyNode {
  int earlier, factor;
  double amplitude;
};  // an earlier node times a factor
struct BodyTerm {
  int node, function;
  double share;
};  // a function is Σ share · node

// A shape with an element for each atom, and a cutoff. Node 0 is the constant 1.
struct Kind {
  std::vector<BodyAtom> atoms;
  std::vector<BodyPair> pairs;
  std::vector<BodyNode> nodes;
  Span terms;
  int factors = 0;  // for each pair: f_cut, then its polynomials
};

struct BodyPlan {
  BodyPlan() = default;
  BodyPlan(const Tables &file, int elements);

  std::vector<Kind> kinds;
  std::vector<BodyTerm> terms;
  Table polynomials, cosine;
  double reach = 0;  // Å, from a root to the farthest atom of any body
};

}  // namespace mbsg
