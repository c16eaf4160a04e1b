#include "adapters/shmem/teams.hpp"

#include <numeric>

namespace weft::shmem {
namespace {

constexpr std::size_t world_slot = 0;
constexpr std::size_t shared_slot = 1;

std::size_t slot_of(shmem_team_t handle) noexcept { return reinterpret_cast<std::uintptr_t>(handle) - 1; }

std::vector<int> every_pe() {
  std::vector<int> all(directory.pe_count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace

int Team::index_of(int pe) const noexcept {
  const auto found = std::lower_bound(members.begin(), members.end(), pe);
  return found != members.end() && *found == pe ? static_cast<int>(found - members.begin()) : -1;
}

void TeamContext::refuse(int member) const {
  base::fail(Errc::invalid_argument, "there is no PE {}; the context's team has PEs 0 to {}", member,
             team_.size() - 1);
}

Teams::Teams(Space& space, std::vector<int> neighbours)
    : space_(space),
      world_(enter(world_slot, every_pe(), {})),
      default_context_(space, world_, handles_.emplace_back()) {
  enter(shared_slot, std::move(neighbours), {});
  taken_.set(world_slot).set(shared_slot);
}

Team& Teams::enter(std::size_t slot, std::vector<int> members, shmem_team_config_t config) {
  Team& team =
      teams_[slot].emplace(Team{reinterpret_cast<shmem_team_t>(slot + 1), std::move(members), config});
  team.self = team.index_of(directory.self);
  return team;
}

Team* Teams::find(shmem_team_t handle) {
  if (handle == SHMEM_TEAM_INVALID) return nullptr;
  const std::size_t slot = slot_of(handle);
  if (slot >= max_teams || !teams_[slot])
    base::fail(Errc::invalid_argument, "the team has been destroyed, or was never made");
  return &*teams_[slot];
}

Group Teams::group_of(Team& team) noexcept {
  return {default_context_, team.members, team.self, space_.board().teams[slot_of(team.handle)],
          team.barriers};
}

// Another thread may be splitting another parent, and take the slot between the vote and the claim. Then the
// members vote again, and start their search elsewhere.
std::optional<std::size_t> Teams::agree_on_slot(Team& parent, bool needs_one) {
  const Group group = group_of(parent);
  for (std::size_t first = slot_of(parent.handle);; first += slot_of(parent.handle) + 1) {
    Group::Ballot taken{};
    std::unique_lock lock(mutex_);
    for (std::size_t slot = 0; needs_one && slot < max_teams; ++slot)
      taken[slot / 64] |= std::uint64_t{taken_[slot]} << slot % 64;
    lock.unlock();
    taken = group.vote(program::Combine::bit_or, taken);

    std::optional<std::size_t> choice;
    for (std::size_t step = 0; step < max_teams && !choice; ++step) {
      if (const std::size_t slot = (first + step) % max_teams; (taken[slot / 64] >> slot % 64 & 1) == 0)
        choice = slot;
    }
    if (!choice) return std::nullopt;

    lock.lock();
    const bool claimed = needs_one && !taken_[*choice];
    if (claimed) taken_.set(*choice);
    lock.unlock();
    if (group.vote(program::Combine::bit_or, {needs_one && !claimed})[0] == 0) return choice;
    lock.lock();
    if (claimed) taken_.reset(*choice);
  }
}

std::optional<shmem_team_t> Teams::split(Team& parent, const Choice& choice) {
  std::vector<int> members(choice.size);
  for (int i = 0; i < choice.size; ++i) members[i] = parent.members[choice.start + i * choice.stride];
  const bool is_member = std::binary_search(members.begin(), members.end(), directory.self);
  const std::optional<std::size_t> slot = agree_on_slot(parent, is_member);
  if (!slot) return std::nullopt;
  return is_member ? enter(*slot, std::move(members), choice.config).handle : SHMEM_TEAM_INVALID;
}

void Teams::destroy(Team& team) {
  const std::size_t slot = slot_of(team.handle);
  if (slot <= shared_slot) base::fail(Errc::invalid_argument, "a predefined team cannot be destroyed");
  const std::scoped_lock lock(mutex_);
  contexts_.remove_if([&](TeamContext& context) {
    if (&context.team() != &team) return false;
    context.drain();
    return true;
  });
  // This PE has waited for every arrival that was ever sent to it, so none can come later.
  space_.board().teams[slot] = {};
  teams_[slot].reset();
  taken_.reset(slot);
}

shmem_ctx_t Teams::create_context(const Team& team) {
  const std::scoped_lock lock(mutex_);
  contexts_.emplace_back(space_, team, handles_.emplace_back());
  return &handles_.back();
}

void Teams::destroy(TeamContext& context) {
  context.drain();
  const std::scoped_lock lock(mutex_);
  contexts_.remove_if([&](const TeamContext& each) { return &each == &context; });
}

bool Teams::advance() {
  if (!space_.has_remote()) return false;
  bool outstanding = default_context_.advance();
  if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) {
    for (Context& context : contexts_) outstanding |= context.advance();
  }
  return outstanding;
}

void Teams::drain() {
  default_context_.drain();
  const std::scoped_lock lock(mutex_);
  for (Context& context : contexts_) context.drain();
}

}  // namespace weft::shmem
