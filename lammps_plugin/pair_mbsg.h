// SPDX-License-Identifier: GPL-2.0-only
// pair_style mbsg: a thin layer between LAMMPS and the evaluator. See docs/pair_mbsg.md.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "evaluator/evaluator.h"
#include "pair.h"

namespace LAMMPS_NS {

class PairMBSG : public Pair, private mbsg::Exchange {
 public:
  explicit PairMBSG(LAMMPS *lmp);
  ~PairMBSG() override;

  void settings(int count, char **words) override;
  void coeff(int count, char **words) override;
  void init_style() override;
  double init_one(int i, int j) override;
  void reinit() override {}  // LAMMPS's would call init_one for NULL types too
  void compute(int eflag, int vflag) override;
  void *extract(const char *name, int &dimension) override;
  void *extract_peratom(const char *name, int &columns) override;

  int pack_forward_comm(int count, int *atoms, double *buffer, int, int *) override;
  void unpack_forward_comm(int count, int first, double *buffer) override;
  int pack_reverse_comm(int count, int first, double *buffer) override;
  void unpack_reverse_comm(int count, int *atoms, double *buffer) override;

 private:
  bool mixed_ = false, one_body_ = true, baseline_added_ = false, reported_ = false;
  std::string instruction_set_;
  std::unique_ptr<mbsg::Plan> plan_;
  std::unique_ptr<mbsg::Evaluator> evaluator_;
  std::vector<int> element_of_type_;  // -1 for NULL
  std::vector<int> centres_;
  double **scale_ = nullptr;  // for fix adapt; an atom of type i uses scale_[i][i]
  double *rows_ = nullptr;    // what is being exchanged
  int row_width_ = 0;
  int wants_grades_ = 0;        // fix pair raises it on the steps it reads
  std::vector<double> grades_;  // empty on other steps

  void allocate();
  void report() const;
  void report_energy_zero() const;
  void find_centres();
  void refuse_faults(const mbsg::Tally &tally) const;
  void copy_to_ghosts(double *rows, int width) override;
  void add_to_owners(double *rows, int width) override;
};

}  // namespace LAMMPS_NS
