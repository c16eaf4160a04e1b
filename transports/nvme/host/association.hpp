// One controller at one address, for as long as its admin queue lasts.
#pragma once

#include "transports/nvme/host/dialogue.hpp"
#include "transports/nvme/host/limits.hpp"

namespace weft::nvme {

/// What must be the same wherever a namespace is reached.
struct Space {
  std::uint32_t id = 0;
  std::uint32_t block_bytes = 0;
  std::uint64_t size_bytes = 0;
  bool writable = false;
  std::string unique_name{};  ///< its UUID, else its other identifiers

  bool continues(const Space& earlier) const noexcept {
    return block_bytes == earlier.block_bytes && unique_name == earlier.unique_name &&
           size_bytes >= earlier.size_bytes;
  }
};

/// Its calls throw weft::Error, whose sentence calls the target "it". After that it can only be destroyed.
class Association {
 public:
  Association(const Approach& approach, std::chrono::seconds keep_alive_time);
  Association(const Association&) = delete;
  Association& operator=(const Association&) = delete;
  ~Association() { bond_->ended = true; }

  const base::Rail& rail() const noexcept { return approach_.rail; }
  const Space& space() const noexcept { return space_; }
  const Bond& bond() const noexcept { return *bond_; }
  /// Changes when the target has lost its volatile write cache, as far as it tells. Empty if it has none.
  const std::string& cache_life() const noexcept { return cache_life_; }

  bool has_queues_left() const noexcept { return queues_opened_ < queues_granted_; }
  /// Its connection must stay open for as long as the association is of use.
  IoQueue open_queue();

  /// Keeps the controller alive, and returns what an event has told, if one has come.
  std::optional<std::string> tend();
  /// Until it is time for that, or the thread's bell rings.
  void sleep() const { admin_.sleep(keep_alive_time_ / 8); }

 private:
  Clock::duration find_afterlife(const ControllerIdentity& identity);
  void set_limits(const ControllerIdentity& identity, std::uint64_t capabilities);
  Space identify_space(std::uint32_t id);
  void keep_alive();
  std::string examine(std::uint32_t event);

  const Approach approach_;
  const Clock::duration keep_alive_time_;
  const std::shared_ptr<Bond> bond_ = std::make_shared<Bond>();
  Dialogue admin_;
  Space space_;
  std::string cache_life_;
  std::size_t capsule_bytes_ = 0;
  std::uint32_t queues_granted_ = 0;
  std::uint16_t queues_opened_ = 0;
  Clock::time_point last_asked_ = Clock::now();
  bool unanswered_ = false;
};

}  // namespace weft::nvme
