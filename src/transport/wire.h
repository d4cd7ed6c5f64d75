// Ordered, acknowledged messages between PEs, over an endpoint that keeps no order. All that
// gathers for one peer between two sends leaves as one message.
#pragma once

#include <deque>
#include <optional>
#include <set>

#include "transport/endpoint.h"
#include "transport/envelope.h"
#include "transport/mover.h"

namespace isomem::transport {

class Wire {
 public:
  static constexpr size_t message_bytes = chunk_bytes + 4096;
  static constexpr size_t sends = 32;
  static constexpr size_t receives = 24;
  static constexpr size_t pool_bytes = (sends + receives) * message_bytes;

  /// The messages to some peers, as far as these numbers.
  using Tally = std::vector<std::pair<int, uint64_t>>;

  /// `pool` is pinned for both the mover and the endpoint.
  Wire(Endpoint& endpoint, Mover& mover, char* pool, int rank, int size);

  /// The next `bytes` of the message to that peer. Null if it must wait, for a buffer or the peer.
  char* reserve(int peer, size_t bytes);
  /// Whether `end` is where the next reservation would start, in a message with that much room.
  bool continues(int peer, const char* end, size_t bytes) const;
  /// That message will not leave until the mover has done all that it has been given.
  void wait_for_mover(int peer) { peers_[peer].open->ready = mover_.mark(); }
  /// That message changes the peer's memory, so `unsettled` counts it.
  void note_change(int peer);

  /// Asks the peers to say when they have carried out the changes so far.
  Tally unsettled();
  bool has_settled(Tally& tally) const;

  /// A write or read by the NIC. `pending` counts it until it is complete. False if it must wait.
  bool start(isomem_operation_kind kind, int peer, char* local, const char* symmetric, size_t bytes,
             int& pending);

  /// Hands each message that is due to `take`. True if anything happened.
  bool receive(const std::function<void(int peer, const Parcel&)>& take);
  /// Sends what has been reserved.
  void send();

  /// For bytes of a message that may be needed for long. Receiving must not run out of buffers.
  Parcel keep(const Parcel& parcel) const;
  /// Keeps it until the mover has done all that it has been given.
  void hold(const Parcel& parcel) { held_.push_back({mover_.mark(), parcel}); }

 private:
  /// The context of an operation.
  struct Flight {
    isomem_operation_kind kind;
    char* buffer = nullptr;
    int peer = -1;
    size_t bytes = 0;
    uint64_t ready = 0;
    int* pending = nullptr;
  };

  struct Peer {
    Flight* open = nullptr;
    uint64_t opened = 0;
    uint64_t changed = 0;
    uint64_t acknowledged = 0;
    uint64_t wanted = 0;
    uint64_t asked = 0;          ///< The last `wanted` that was sent.
    std::vector<uint64_t> bulk;  ///< The large ones that may be unacknowledged.

    uint64_t received = 0;
    uint64_t applied = 0;
    uint64_t told = 0;  ///< The last `applied` that was sent.
    uint64_t wants = 0;
    std::map<uint64_t, Parcel> early;

    bool is_owed() const { return asked < wanted || (told < wants && told < applied); }
  };

  struct Held {
    uint64_t mark;
    Parcel parcel;
    int peer = -1;  ///< If it is a whole message, whose.
  };

  bool is_short_of_buffers() const {
    return posted_receives_ + free_receives_.size() <= receives / 4;
  }
  Flight* take_buffer(int peer, uint64_t number);
  void close(Peer& peer);
  void ask_for_word(int peer);
  void open(const Parcel& message, const std::function<void(int, const Parcel&)>& take);

  Endpoint& endpoint_;
  Mover& mover_;
  int rank_;
  std::deque<Flight> flights_;
  std::vector<Flight*> free_sends_;
  std::vector<Flight*> free_receives_;
  std::vector<Flight*> free_transfers_;
  size_t posted_receives_ = 0;
  std::vector<Peer> peers_;
  std::vector<int> to_send_;  ///< Peers with an open message, or that may be owed an envelope.
  std::set<int> changed_;
  std::vector<Flight*> outbox_;
  std::deque<Held> held_;
};

}  // namespace isomem::transport
