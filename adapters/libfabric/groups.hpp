// An endpoint's groups, and their collective operations, which are messages of its courier in a space of
// their own.
#pragma once

#include <list>

#include "adapters/libfabric/endpoint.hpp"
#include "transports/collective/plan.hpp"
#include "transports/program/elements.hpp"

namespace weft::provider {

/// It cannot be closed while one of its operations is under way.
class Group final : public Member<Group, fid_mc> {
 public:
  Group(Endpoint& endpoint, const AddressSet& set, void* context);
  ~Group();

  /// The number of the member with that name, or the number of members.
  std::size_t rank_of(const courier::Name& name) const noexcept;

  std::vector<courier::Peer*> members;  ///< in the order of their ids, on which all agree
  std::vector<std::uint64_t> hosts;
  std::optional<std::uint64_t> next_tag;  ///< unless it is only for multicast

 private:
  const Use<Endpoint> endpoint_;
};

class Groups {
 public:
  struct Call {
    collective::Kind kind;
    fi_addr_t group;
    std::uint64_t flags;
    void* context;
    std::span<const std::byte> input{};
    void* output = nullptr;
    fi_addr_t root = FI_ADDR_NOTAVAIL;
    program::Element element{};
    program::Combine combine{};
  };

  static constexpr std::size_t max_operations = 4096;

  static constexpr bool is_group(fi_addr_t address) noexcept { return address >> 62 == 1; }

  explicit Groups(Endpoint& endpoint) noexcept : endpoint_(endpoint) {}

  int join(const AddressSet& set, bool only_multicast, fid_mc** handle, void* context);
  void forget(const Group& group) noexcept { groups_.erase(group.fi_addr); }
  /// Null if it is no group.
  const std::vector<courier::Peer*>* members_of(fi_addr_t group) const noexcept;

  ssize_t start(const Call& call);
  /// False if nothing happened.
  bool advance();

 private:
  struct Job final : courier::Owner {
    void on_end(const courier::Operation& operation) override;

    Use<Group> group;
    Call call;
    bool joins = false;
    std::uint64_t tag = 0;
    std::vector<collective::Step> steps;
    std::size_t next = 0;
    bool waiting = false;
    base::Status status = WEFT_OK;
    std::span<std::byte> array;
    std::vector<std::byte> own_array;
    std::vector<std::byte> incoming;
  };

  Job& add_job(Group& group, const Call& call, std::size_t root);
  void take_step(Job& job);
  void finish(const Job& job);
  void announce(Group& group, base::Status status);

  Endpoint& endpoint_;
  fi_addr_t next_address_ = fi_addr_t{1} << 62;
  std::unordered_map<fi_addr_t, Group*> groups_;
  std::unordered_map<std::uint64_t, std::uint64_t> joins_;  // by a hash of the members
  std::list<Job> jobs_;
};

}  // namespace weft::provider
