// One-sided operations on other PEs' heaps, and this PE's part in theirs.
#pragma once

#include <unordered_map>

#include "transport/mail.h"
#include "transport/task.h"

namespace isomem::transport {

inline constexpr size_t most_bytes_by_nic = 1 << 20;

class Remote {
 public:
  /// Takes a word that was asked for.
  using Reply = std::function<void(uint64_t)>;
  /// Applies an atomic to a word of the heap, and returns the old value.
  using Arithmetic =
      std::function<uint64_t(char* word, const Record& atomic, const Record::Operands& operands)>;

  struct Setup {
    int rank;
    char* base;                  ///< Of the offsets.
    size_t least_bytes_written;  ///< By the NIC. Less goes in messages.
    size_t least_bytes_read;
    bool needs_flush;  ///< A target must hear of the NIC's writes, to make them visible.
    Arithmetic arithmetic;
  };

  Remote(Endpoint& endpoint, Wire& wire, Mover& mover, Mail& mail, const Setup& setup)
      : endpoint_(endpoint), wire_(wire), mover_(mover), mail_(mail), setup_(setup) {}

  // These return false if they must wait.
  /// Neighbouring stores of one size become one, unless they are to stay `apart`.
  bool store(int pe, uint64_t offset, uint64_t bits, size_t bytes, bool apart);
  bool load(int pe, uint64_t offset, size_t bytes, const Reply& reply);
  /// `pe` may be this one, and `reply` may be empty.
  bool atomic(int pe, const Record& atomic, Record::Operands operands, const Reply& reply);

  /// It ends once only the mover has work left. Whatever is then sent to that PE lands after a put.
  Task transfer(bool is_put, int pe, uint64_t offset, char* local, size_t bytes);

  /// Carries out a peer's message.
  void serve(int from, const Parcel& message);
  /// Sends what has gathered, and the answers that had to wait.
  void send() {
    answers_.remove_if([](Task& task) { return task(); });
    last_store_ = nullptr;
    wire_.send();
  }

 private:
  struct Question {
    size_t bytes;
    std::function<void(const char*)> take;
    int pe;
  };

  bool ask(int pe, Record record, Record::Operands operands, Question question);
  void serve(int from, const Record& record, const Parcel& payload);
  char* checked(int from, uint64_t offset, size_t bytes, size_t alignment = 1) const;
  uint64_t apply(int from, const Record& atomic, const Record::Operands& operands);
  Task answer(int to, uint64_t question, const char* source, size_t bytes, uint64_t word);

  Endpoint& endpoint_;
  Wire& wire_;
  Mover& mover_;
  Mail& mail_;
  Setup setup_;
  Record* last_store_ = nullptr;
  uint64_t questions_asked_ = 0;
  std::unordered_map<uint64_t, Question> questions_;
  std::list<Task> answers_;
};

}  // namespace isomem::transport
