// The TaskService: answers that come after their request has been told to wait.
#pragma once

#include "control/redfish/loop.hpp"
#include "control/service/web/router.hpp"

namespace weft::control {

/// Tasks are not stored. What one has done is there after a restart, or else is undone.
class Tasks {
 public:
  static constexpr std::chrono::seconds patience{2};
  static constexpr std::chrono::minutes afterlife{10};
  static constexpr std::size_t max_of_tenant = 64;

  Tasks(Loop& loop, Router& router);

  /// The reply to use for slow work. If it is not called within `patience`, or at once where the request has
  /// `Prefer: respond-async`, the request is answered with a task.
  Reply allow(const Visit& visit, const std::string& name);
  void expire();
  void disown(const std::string& tenant);

 private:
  struct Task {
    std::string name;
    std::string tenant;
    std::string account;
    std::string started = date_time();
    std::string ended{};
    std::optional<Response> response{};
  };

  static bool is_for(const Task& task, const Principal& who);
  static Json show(const std::string& id, const Task& task);
  static Response pending(const std::string& id, const Task& task);
  const Task* find(const Look& look) const;
  bool make_room(const std::string& tenant);

  Loop& loop_;
  std::map<std::string, std::shared_ptr<Task>> tasks_;  // whose ids sort by age
  std::uint64_t count_ = 0;
};

}  // namespace weft::control
