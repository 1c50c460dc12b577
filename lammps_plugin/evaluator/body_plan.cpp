#include "body_plan.h"

#include <algorithm>

#include "indices.h"

namespace mbsg {
namespace {

constexpr int MAX_DEGREE = 64, MAX_FUNCTIONS = 1 << 20;

// Returns the kind's reach.
double read_atoms(const Tables &file, Span span, int elements, Kind &kind) {
  const Indices rows(file, "body.atoms", 3);
  const Table &cutoffs = file.table("plan.body.cutoffs", 1, rows.rows());
  double reaches[MOST_ATOMS] = {};
  for (int a = 0; a < span.size(); ++a) {
    const int row = span.first + a, last = std::max(a - 1, 0);
    const BodyAtom atom{rows.get(row, 0, 0, elements - 1), rows.get(row, 1, 0, last),
                        rows.get(row, 2, 0, last), cutoffs[row][0]};
    file.require(atom.cutoff > 0 && atom.cutoff <= MAX_CUTOFF, "plan.body.cutoffs");
    if (a > 0) reaches[a] = reaches[atom.parent] + atom.cutoff;
    kind.atoms.push_back(atom);
  }
  return *std::max_element(reaches, reaches + MOST_ATOMS);
}

void read_pairs(const Tables &file, Span span, int polynomials, Kind &kind) {
  const Indices rows(file, "body.pairs", 4);
  const Table &lengths = file.table("plan.body.lengths", 4, rows.rows());
  const int last = int(kind.atoms.size()) - 1;
  for (int row = span.first; row < span.stop; ++row) {
    const double *own = lengths[row];
    const BodyPair pair{rows.get(row, 0, 0, last),
                        rows.get(row, 1, 0, last),
                        rows.span(row, 2, polynomials),
                        own[0],
                        own[1],
                        own[2],
                        own[3]};
    if (pair.polynomials.size() > MAX_DEGREE) rows.refuse(row);
    kind.factors += 1 + pair.polynomials.size();
    kind.pairs.push_back(pair);
  }
}

void read_nodes(const Tables &file, Span span, Kind &kind) {
  const Indices rows(file, "body.nodes", 2);
  const Table &amplitudes = file.table("plan.body.amplitudes", 1, rows.rows());
  for (int row = span.first; row < span.stop; ++row)
    kind.nodes.push_back({rows.get(row, 0, 0, std::max(row - span.first - 1, 0)),
                          rows.get(row, 1, 0, kind.factors - 1), amplitudes[row][0]});
}

}  // namespace

BodyPlan::BodyPlan(const Tables &file, int elements)
    : polynomials(file.table("plan.body.polynomials", 3)),
      cosine(file.table("plan.body.cosine", 1)) {
  const Indices rows(file, "body.kinds", 8), term_rows(file, "body.terms", 2);
  const Table &shares = file.table("plan.body.shares", 1, term_rows.rows());
  const int atom_rows = file.table("plan.body.atoms", 3).rows,
            pair_rows = file.table("plan.body.pairs", 4).rows,
            node_rows = file.table("plan.body.nodes", 2).rows;
  int next_node = 0;
  for (int k = 0; k < rows.rows(); ++k) {
    const Span atoms = rows.span(k, 0, atom_rows), pairs = rows.span(k, 2, pair_rows),
               nodes = rows.span(k, 4, node_rows);
    Kind kind;
    kind.terms = rows.span(k, 6, term_rows.rows());
    if (atoms.size() < 2 || atoms.size() > MOST_ATOMS || pairs.size() > MOST_PAIRS ||
        nodes.size() == 0 || nodes.first != next_node || kind.terms.first != int(terms.size()))
      rows.refuse(k);
    reach = std::max(reach, read_atoms(file, atoms, elements, kind));
    read_pairs(file, pairs, polynomials.rows, kind);
    read_nodes(file, nodes, kind);
    for (int t = kind.terms.first; t < kind.terms.stop; ++t)
      terms.push_back({term_rows.get(t, 0, 0, nodes.size() - 1),
                       term_rows.get(t, 1, 0, MAX_FUNCTIONS), shares[t][0]});
    next_node = nodes.stop;
    kinds.push_back(std::move(kind));
  }
}

}  // namespace mbsg
