#include "plan.h"

#include <algorithm>
#include <set>
#include <sstream>

#include "indices.h"

namespace mbsg {
namespace {

constexpr int MAX_ELEMENTS = 118, MAX_SWEEPS = 64, MAX_CHANNELS = 4096;
constexpr int MAX_VALUES = 1 << 20, MAX_SENT = 4096, MAX_UNITS = 256;
constexpr int MAX_CUBICS = 1 << 24;  // single precision counts exactly up to here

std::vector<std::string> words(const std::string &text) {
  std::vector<std::string> found;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) found.push_back(word);
  return found;
}

}  // namespace

Plan::Plan(const Tables &file) : elements(words(file.text("elements"))) {
  const int count = element_count();
  file.require(count > 0 && count <= MAX_ELEMENTS, "list of elements");
  const std::vector<std::string> listed = words(file.text("terms"));
  std::set<std::string> terms(listed.begin(), listed.end());
  const bool has_bodies = terms.erase("distances"), has_wall = terms.erase("wall");
  const bool has_embedding = terms.erase("embedding");
  if (terms.erase("learned")) read_splines(file);
  file.require(terms.erase("angles") && terms.empty(), "list of terms");
  baseline = file.text("baseline");

  one_body = file.table("one_body", count, 1);
  masses = file.table("masses", count, 1);
  polynomials = file.table("plan.polynomials", 3);
  ranges = file.table("plan.ranges", 2 * count);
  weights = file.table("plan.weights", count);
  harmonics = file.table("plan.harmonics", 3, (MAX_L + 1) * (MAX_L + 2) / 2);
  cores = file.table("plan.cores", 4, count * count);
  screening = file.table("plan.screening", 2);

  file.table("plan.sizes", 2, 1);
  const Indices sizes(file, "sizes", 2);
  size = sizes.get(0, 0, 1, MAX_VALUES);
  sent = sizes.get(0, 1, 0, std::min(size, MAX_SENT));
  read_sweeps(file);
  read_products(file);
  read_dots(file);
  if (has_embedding) read_embedding(file);
  if (has_wall) read_walls(file);
  if (has_bodies) bodies = BodyPlan(file, count);
  cutoff = std::max(cutoff, bodies.reach);
  if (file.has("grade.counts")) read_grade(file);
}

double Plan::reach(int shell, int centre) const {
  const double *cutoffs = ranges[shell * element_count() + centre];
  return *std::max_element(cutoffs, cutoffs + element_count());
}

void Plan::read_splines(const Tables &file) {
  file.require(file.has("plan.splines"), "plan.splines");
  splines = file.table("plan.splines", file.columns("plan.splines"));
  const int rows = 4 * element_count() * element_count();
  intervals = splines.rows / rows;
  file.require(
      intervals > 0 && splines.rows % rows == 0 && splines.rows < MAX_CUBICS && splines.columns > 0,
      "plan.splines");
}

void Plan::read_sweeps(const Tables &file) {
  const Indices sweep_rows(file, "sweeps", 8), run_rows(file, "runs", 4);
  const Indices sum_rows(file, "sums", 3), channel_rows(file, "channels", 2);
  const int count = element_count();
  file.require(sweep_rows.rows() > 0 && sweep_rows.rows() <= MAX_SWEEPS, "number of sweeps");
  for (int w = 0; w < sweep_rows.rows(); ++w) {
    Sweep sweep{sweep_rows.get(w, 0, 0, w > 0) == 1,
                sweep_rows.get(w, 1, 0, ranges.rows / count - 1),
                sweep_rows.span(w, 2, polynomials.rows), sweep_rows.span(w, 4, channel_rows.rows()),
                sweep_rows.span(w, 6, run_rows.rows())};
    if (intervals) {
      file.table("plan.learned", 2, sweep_rows.rows());
      const Indices learned(file, "learned", 2);
      sweep.learned = learned.span(w, 0, splines.columns);
      if (sweep.learned.first != (w ? sweeps.back().learned.stop : 0)) learned.refuse(w);
    }
    // Each row belongs to one sweep, so what is checked here holds wherever it is used.
    if (sweep.polynomials.size() == 0 || sweep.channel_count() > MAX_CHANNELS ||
        sweep.channels.first != int(channels.size()) || sweep.runs.first != int(runs.size()))
      sweep_rows.refuse(w);
    for (int c = sweep.channels.first; c < sweep.channels.stop; ++c)
      channels.push_back({channel_rows.get(c, 0, 0, sweep.polynomials.size() - 1),
                          channel_rows.get(c, 1, 0, weights.rows - 1)});
    for (int r = sweep.runs.first; r < sweep.runs.stop; ++r) {
      const Run run{run_rows.get(r, 0, 0, MAX_L), run_rows.get(r, 1, 0, !sweep.is_sent) == 1,
                    run_rows.span(r, 2, sum_rows.rows())};
      if (run.sums.first != int(sums.size())) run_rows.refuse(r);
      for (int s = run.sums.first; s < run.sums.stop; ++s)
        sums.push_back({sum_rows.get(s, 0, 0, sweep.channel_count() - 1),
                        run.is_hop ? sum_rows.get(s, 1, 0, sent - 1) : NO_FAR,
                        sum_rows.get(s, 2, 0, (sweep.is_sent ? sent : size) - 2 * run.l - 1)});
      sweep.highest_l = std::max(sweep.highest_l, run.l);
      sweep.has_hops |= run.is_hop;
      runs.push_back(run);
    }
    for (int z = 0; z < count; ++z) cutoff = std::max(cutoff, reach(sweep.shell, z));
    sweeps.push_back(sweep);
  }
  file.require(cutoff > 0 && cutoff <= MAX_CUTOFF, "cutoff");
}

void Plan::read_products(const Tables &file) {
  const Indices entry_rows(file, "entries", 2), coupling_rows(file, "couplings", 3);
  const Indices step_rows(file, "steps", 3);
  const Table &factors = file.table("plan.factors", 1, entry_rows.rows());
  for (int e = 0; e < entry_rows.rows(); ++e)
    entries.push_back(
        {entry_rows.get(e, 0, 0, size), entry_rows.get(e, 1, 0, size), factors[e][0]});

  struct Coupling {
    int width;
    Span entries;
    int last_a = 0, last_b = 0, left_l = LISTED, right_l = LISTED, factors = 0;
  };
  const bool has_orders = file.has("plan.orders");  // before version 3, all are listed
  if (has_orders) {
    file.table("plan.orders", 3, coupling_rows.rows());
    complex_factors = file.table("plan.complex_factors", 2);
  }
  std::vector<Coupling> couplings;
  for (int c = 0; c < coupling_rows.rows(); ++c) {
    Coupling coupling{coupling_rows.width(c, 0), coupling_rows.span(c, 1, entry_rows.rows())};
    const bool follows = coupling.entries.first == (c ? couplings.back().entries.stop : 0);
    if (!follows || coupling.entries.size() % coupling.width) coupling_rows.refuse(c);
    for (int e = coupling.entries.first; e < coupling.entries.stop; ++e) {
      coupling.last_a = std::max(coupling.last_a, entries[e].a);
      coupling.last_b = std::max(coupling.last_b, entries[e].b);
    }
    if (has_orders) {
      const Indices orders(file, "orders", 3);
      const int a = coupling.left_l = orders.get(c, 0, LISTED, MAX_L);
      if (a != LISTED) {
        const int b = coupling.right_l = orders.get(c, 1, 0, MAX_L);
        coupling.factors = orders.get(c, 2, 0, complex_factors.rows - (a + 1) * (b + 1));
        coupling.last_a = 2 * a, coupling.last_b = 2 * b;
      }
    }
    couplings.push_back(coupling);
  }

  const auto read_targets = [&](const std::string &name, std::vector<Target> &targets) {
    const Indices rows(file, name, 4);
    for (int t = 0; t < rows.rows(); ++t) {
      const int width = rows.width(t, 1);
      const Target target{rows.get(t, 0, 0, 2 * size - width), width,
                          rows.span(t, 2, step_rows.rows())};
      if (target.terms.first != int(steps.size())) rows.refuse(t);
      for (int s = target.terms.first; s < target.terms.stop; ++s) {
        const Coupling &coupling = couplings[step_rows.get(s, 2, 0, coupling_rows.rows() - 1)];
        if (coupling.width != width) step_rows.refuse(s);
        steps.push_back({step_rows.get(s, 0, 0, 2 * size - 1 - coupling.last_a),
                         step_rows.get(s, 1, 0, 2 * size - 1 - coupling.last_b), coupling.entries,
                         coupling.left_l, coupling.right_l, coupling.factors});
      }
      targets.push_back(target);
    }
  };
  read_targets("forward", forward);
  read_targets("reverse", reverse);
}

void Plan::read_dots(const Tables &file) {
  const Indices dot_rows(file, "dots", 4), source_rows(file, "sources", 1);
  amplitudes = file.table("plan.amplitudes", element_count(), source_rows.rows());
  for (int d = 0; d < dot_rows.rows(); ++d) {
    const int width = dot_rows.width(d, 1);
    const Target dot{dot_rows.get(d, 0, 0, size - width), width,
                     dot_rows.span(d, 2, source_rows.rows())};
    if (dot.terms.first != int(sources.size())) dot_rows.refuse(d);
    for (int s = dot.terms.first; s < dot.terms.stop; ++s)
      sources.push_back(source_rows.get(s, 0, 0, size - width));
    dots.push_back(dot);
  }
}

void Plan::read_embedding(const Tables &file) {
  const Indices starts(file, "embedded", 3), rows(file, "inputs", 3);
  file.table("plan.embedded", 3, 1);
  embedding.biases = file.table("plan.biases", element_count());
  const int units = embedding.biases.rows, inputs = rows.rows();
  file.require(units > 0 && units <= MAX_UNITS && units % UNIT_TILE == 0, "plan.biases");
  embedding.rests = file.table("plan.rests", element_count(), units);
  embedding.first_input = starts.get(0, 0, 0, size - inputs);
  embedding.first_unit = starts.get(0, 1, 0, size - units);
  embedding.first_slope = starts.get(0, 2, 0, size - units);
  embedding.weights = file.table("plan.unit_weights", UNIT_TILE, units / UNIT_TILE * inputs);
  for (int f = 0; f < inputs; ++f) {
    const int width = rows.width(f, 2);
    embedding.inputs.push_back(
        {rows.get(f, 0, 0, size - width), rows.get(f, 1, 0, size - width), width});
  }
}

void Plan::read_walls(const Tables &file) {
  const Indices rows(file, "densities", 1);
  const Table &numbers = file.table("plan.walls", 2, rows.rows());
  for (int w = 0; w < rows.rows(); ++w) {
    walls.push_back({rows.get(w, 0, 0, size - 1), numbers[w][0], numbers[w][1]});
    file.require(walls.back().onset > 0, "plan.walls");
  }
}

void Plan::read_grade(const Tables &file) {
  const Indices rows(file, "functions", 4);
  for (int f = 0; f < rows.rows(); ++f) {
    const int width = rows.width(f, 2);
    functions.push_back({rows.get(f, 0, 0, size - width), rows.get(f, 1, 0, size - width), width,
                         rows.get(f, 3, 0, weights.rows - 1)});
  }
  int count = rows.rows();
  for (const BodyTerm &term : bodies.terms) count = std::max(count, term.function + 1);
  sketch = file.table("grade.counts", file.columns("grade.counts"), element_count() + count);
  file.require(sketch.columns > 0 && sketch.columns <= MAX_PROBES, "grade.counts");
  const Table &steps = file.table("grade.steps", 1, sketch.rows);
  for (std::size_t k = 0; k < sketch.numbers.size(); ++k)
    sketch.numbers[k] *= steps.numbers[k / sketch.columns];
  norms = file.table("grade.norms", element_count(), 1);
  for (const double norm : norms.numbers) file.require(norm > 0, "grade.norms");
}

}  // namespace mbsg
