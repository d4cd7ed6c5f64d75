// A PE's place in its job, and the means by which PEs agree.
#pragma once

#include <initializer_list>

#include "bootstrap/board.h"
#include "bootstrap/links.h"
#include "bootstrap/tree.h"

namespace isomem::bootstrap {

/// An argument of a collective call that all members must give alike.
struct Agreed {
  const char* name;
  uint64_t value;
};

class Control {
 public:
  Control(Tree& tree, const Secret& secret, std::chrono::milliseconds patience);

  int rank() const { return rank_; }
  Members everyone() const { return everyone_; }
  Links& links() { return links_; }
  Board& board() { return board_; }

  /// Waits for the members, and returns the values that each brought. Throws if they are not all in
  /// the same `call`.
  std::span<const Record> gather(Members members, std::string_view call,
                                 std::initializer_list<uint64_t> values);

  /// A barrier that also throws if the members' arguments differ.
  void agree(Members members, std::string_view call, std::initializer_list<Agreed> arguments = {});

  /// Finds the `count` PEs that call this with the same non-zero `key`, in the order of their
  /// `index`.
  std::vector<int> convene(uint64_t key, int index, int count, std::chrono::milliseconds patience);

  /// Runs `step`. If it throws on any member, all throw the cause that the first of them gave.
  void all_or_none(Members members, const std::function<void()>& step);

 private:
  std::span<const Record> meet(Members members, std::string_view call, Record mine);

  int rank_;
  std::vector<int> everyone_;
  Links links_;
  Board board_;
};

}  // namespace isomem::bootstrap
