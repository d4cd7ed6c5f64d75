// A client for the PMI-2 wire protocol, which Slurm and MPICH's Hydra speak on a socket that they
// leave open. After one line of PMI-1, a message is its length in six characters and then
// `key=value;` pairs, in which a semicolon is doubled.
#pragma once

#include "bootstrap/launchers/channel.h"

namespace isomem::bootstrap {

class Pmi2 final : public Channel {
 public:
  static bool is_offered();

  Pmi2(Fd socket, std::chrono::milliseconds patience);
  ~Pmi2() override;

  UniqueId broadcast(const UniqueId& id, std::chrono::milliseconds patience) override;

  bool is_session() const override { return true; }

 private:
  using Reply = std::map<std::string, std::string>;

  void send(std::string_view command, std::string_view pairs = {}) const;
  /// Nothing if the deadline passes before the reply starts.
  std::optional<Reply> receive(std::string_view command, Deadline deadline);
  /// Throws if the launcher refuses.
  Reply ask(std::string_view command, std::string_view pairs = {});
  std::string look_up(const std::string& name, Deadline deadline);

  Fd socket_;
  std::chrono::milliseconds patience_;
};

}  // namespace isomem::bootstrap
