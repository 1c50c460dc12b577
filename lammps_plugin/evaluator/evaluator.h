// Runs a plan on a system: picks the instruction set, forms blocks and shares them among threads.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kernel.h"

namespace mbsg {

// How a model with hops reaches atoms that this rank only holds as ghosts.
// Rows are [count][width]. Every rank must call both, even if it has no atoms.
class Exchange {
 public:
  virtual void copy_to_ghosts(double *rows, int width) = 0;
  virtual void add_to_owners(double *rows, int width) = 0;

 protected:
  ~Exchange() = default;
};

// The names of the instruction sets that this CPU and this build have, best first.
std::vector<std::string> instruction_sets();

class Evaluator {
 public:
  // `mixed` holds single precision in the lanes; sums over atoms stay double.
  Evaluator(const Plan &plan, const std::string &instruction_set, bool mixed, int threads);

  int threads() const { return int(workers_.size()); }
  void compute(System system, Exchange &exchange, Tally &tally);

 private:
  // Each thread adds to arrays of its own.
  struct Worker {
    std::unique_ptr<Kernel> kernel;
    std::vector<Quad> forces;
    std::vector<double> returned;
    Tally tally;
  };

  const Plan &plan_;
  std::vector<Worker> workers_;
  std::vector<int> blocks_;
  std::vector<Quad> sites_;
  std::vector<double> sent_;
  int capacity_ = -1;

  void form_blocks(const System &system);
  void run(int threads, const std::function<void(Worker &, Blocks)> &pass);
  void copy_sites(const System &system, int threads);
  void collect_returned(int threads);
  void collect_forces(int threads, double *forces);
};

}  // namespace mbsg
