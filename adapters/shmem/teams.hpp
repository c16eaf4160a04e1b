// The teams that this PE is in, and their contexts.
#pragma once

#include <weft/shmem/shmem.h>

#include <bitset>
#include <deque>
#include <list>

#include "adapters/shmem/context.hpp"
#include "adapters/shmem/group.hpp"

namespace weft::shmem {
class TeamContext;
}

/// The handle of the C interface. It outlives its context, so that a late use is noticed.
struct weft_shmem_ctx {
  weft::shmem::TeamContext* context;
};

namespace weft::shmem {

struct Team {
  shmem_team_t handle;
  std::vector<int> members;  ///< their PEs in the world, ascending
  shmem_team_config_t config;
  int self = 0;
  std::uint64_t barriers = 0;

  /// Negative if that PE of the world is no member.
  int index_of(int pe) const noexcept;
  int size() const noexcept { return static_cast<int>(members.size()); }
};

class TeamContext : public Context {
 public:
  TeamContext(Space& space, const Team& team, weft_shmem_ctx& handle)
      : Context(space), team_(team), handle_(handle) {
    handle.context = this;
  }
  TeamContext(const TeamContext&) = delete;
  TeamContext& operator=(const TeamContext&) = delete;
  ~TeamContext() { handle_.context = nullptr; }

  const Team& team() const noexcept { return team_; }

  /// The PE in the world. Throws weft::Error if the team has no such member.
  int translate(int member) const {
    if (static_cast<std::size_t>(member) >= team_.members.size()) [[unlikely]]
      refuse(member);
    return team_.members[member];
  }

 private:
  [[noreturn]] void refuse(int member) const;

  const Team& team_;
  weft_shmem_ctx& handle_;
};

/// Thread-safe, but one team is in one collective at a time. Its calls throw weft::Error.
class Teams {
 public:
  /// Which members of a parent form a new team.
  struct Choice {
    int start;
    int stride;
    int size;
    shmem_team_config_t config;
  };

  /// `neighbours` are the PEs that share memory with this one, itself among them.
  Teams(Space& space, std::vector<int> neighbours);

  TeamContext& default_context() noexcept { return default_context_; }

  /// Null for SHMEM_TEAM_INVALID.
  Team* find(shmem_team_t handle);
  Group group_of(Team& team) noexcept;
  Group world() noexcept { return group_of(world_); }
  /// The world, for shmem_finalize alone.
  Group parting() noexcept {
    return {default_context_, world_.members, world_.self, space_.board().parting, parting_barriers_};
  }

  /// Collective over the parent, whose members' choices are equal or disjoint. Gives SHMEM_TEAM_INVALID to
  /// a PE that is not in its own choice. Gives none to all, if some PE is in too many teams.
  std::optional<shmem_team_t> split(Team& parent, const Choice& choice);
  void destroy(Team& team);

  shmem_ctx_t create_context(const Team& team);
  void destroy(TeamContext& context);

  /// Both for every context. The first never waits, and is false if nothing is outstanding.
  bool advance();
  void drain();

 private:
  Team& enter(std::size_t slot, std::vector<int> members, shmem_team_config_t config);
  std::optional<std::size_t> agree_on_slot(Team& parent, bool needs_one);

  Space& space_;
  std::array<std::optional<Team>, max_teams> teams_;  // by the slot, which is the same at every member
  Team& world_;
  std::deque<weft_shmem_ctx> handles_;
  TeamContext default_context_;
  std::uint64_t parting_barriers_ = 0;

  std::mutex mutex_;
  std::bitset<max_teams> taken_;
  std::list<TeamContext> contexts_;
};

}  // namespace weft::shmem
