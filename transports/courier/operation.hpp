// What a courier is asked to do, and what it does for peers.
#pragma once

#include <boost/intrusive/list.hpp>
#include <memory>
#include <vector>

#include "base/error.hpp"
#include "transports/courier/buffer.hpp"
#include "transports/courier/record.hpp"

namespace weft::courier {

using base::Status;

struct Operation;
struct Peer;

/// Makes an object a member of at most one list, which it leaves with `unlink`.
using Hook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
template <class T>
using List = boost::intrusive::list<T, boost::intrusive::constant_time_size<false>>;

/// Memory that peers reach by a key.
struct Target {
  std::byte* base = nullptr;
  std::uint64_t size = 0;
  bool readable = false;
  bool writable = false;
  std::size_t users = 0;  ///< large transfers under way; it must stay until there is none
};

class Owner {
 public:
  /// Runs inside a call on the courier, and must not call it. The operation is gone afterwards.
  virtual void on_end(const Operation& operation) = 0;

 protected:
  ~Owner() = default;
};

enum class Verb : std::uint8_t {
  send,
  write,
  read,
  atomic,
  receive,
  lend,    ///< the source of a peer's large read
  accept,  ///< the sink of a peer's large write
};

/// What an operation waits for.
enum class Stage : std::uint8_t {
  idle,
  match,
  turn,    ///< to be sent, in order
  answer,  ///< or, if it is an offer's source, to be pulled
  flush,
  chance,  ///< as a sink or a lender: for the outlet to its peer
  room,    ///< as a source: to send more parts
  parts,
  helper,
  carrier,
};

/// A place in a hash table of the matcher.
struct Entry : Hook {
  std::uint64_t tag = 0;
  const Peer* source = nullptr;
  void* item = nullptr;
};

struct Operation : Hook {
  /// Beyond those of Record::Flag, which share the word.
  enum Flag : std::uint32_t {
    record_flags = 0xff,
    fenced = 1 << 8,        ///< it starts when all before it to the same peer have ended
    awaits_match = 1 << 9,  ///< a send that ends only once it has been received
    urgent = 1 << 10,       ///< it does not wait for others to share its frame
    more = 1 << 11,         ///< others follow at once
    shared = 1 << 12,       ///< a receive that takes messages one after another until it is nearly full

    // Set by the courier.
    carved = 1 << 13,    ///< a receive of one message in a shared one
    releases = 1 << 14,  ///< a shared buffer is the caller's again
    started = 1 << 15,
    abandoned = 1 << 16,  ///< its owner has closed the courier
  };

  bool has(unsigned flag) const noexcept { return (flags & flag) != 0; }
  bool is_truncated() const noexcept { return size_bytes > buffer.size(); }

  /// Lets the caller have its buffer back at once.
  void keep_copy() {
    copy.resize(buffer.size());
    buffer.gather(0, copy.data(), copy.size());
    buffer.assign(copy.data(), copy.size());
  }

  // A small message touches only the fields down to the start of `buffer`.

  // The caller's. A receive ends with the peer, the tag, the data and `has_data` of its message.
  Verb verb{};
  Space space{};
  std::uint8_t element = 0;
  std::uint8_t combine = 0;
  std::uint32_t flags = 0;
  Peer* peer = nullptr;  ///< null for a receive from any
  std::uint64_t tag = 0;
  std::uint64_t ignore = 0;
  std::uint64_t data = 0;
  Owner* owner = nullptr;
  void* context = nullptr;
  std::uint64_t label = 0;

  // The outcome.
  std::uint64_t size_bytes = 0;  ///< of the message that was received, whole
  Status status = WEFT_OK;

  // The courier's.
  std::uint32_t id = 0;
  std::uint32_t shares = 0;  ///< carved from this one, and not yet ended
  Stage stage = Stage::idle;
  Way way{};
  Operation* next_spare = nullptr;
  std::uint64_t position = 0;
  Target* target = nullptr;
  Entry entry;

  // The caller's again.
  Buffer buffer;  ///< of an atomic: for the previous values
  Access access{};
  std::vector<std::byte> copy;  ///< of an atomic: the operands, then the comparands

  // The courier's again.
  std::uint64_t order = 0;  ///< of a receive among those posted
  std::uint64_t limit = 0;
  std::uint32_t partner = 0;  ///< the sink's number, or that of the peer's read
  Operation* whole = nullptr;
  std::int64_t began_ns = 0;
  Offer offer{};
  std::shared_ptr<void> loan;
};

}  // namespace weft::courier
