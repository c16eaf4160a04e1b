// Teams and contexts.
#include "adapters/shmem/routines/routine.hpp"

namespace weft::shmem {
namespace {

constexpr int refused = -1;

Team* find(shmem_team_t handle) { return job().teams().find(handle); }

bool asks_for_contexts(const shmem_team_config_t* config, long mask) {
  if ((mask & ~SHMEM_TEAM_NUM_CONTEXTS) != 0)
    base::fail(Errc::invalid_argument, "the mask is {:#x}, but SHMEM_TEAM_NUM_CONTEXTS is its only bit",
               mask);
  if (mask != 0 && config == nullptr)
    base::fail(Errc::invalid_argument, "the mask is not 0, but config is NULL");
  return mask != 0;
}

shmem_team_config_t config_of(const shmem_team_config_t* config, long mask) {
  return asks_for_contexts(config, mask) ? *config : shmem_team_config_t{};
}

int own_index(shmem_team_t handle) {
  const Team* const team = find(handle);
  return team != nullptr ? team->self : refused;
}

int size_of(shmem_team_t handle) {
  const Team* const team = find(handle);
  return team != nullptr ? team->size() : refused;
}

int get_config(shmem_team_t handle, long mask, shmem_team_config_t* config) {
  const Team* const team = find(handle);
  if (team == nullptr) return refused;
  if (asks_for_contexts(config, mask)) *config = team->config;
  return 0;
}

int translate(shmem_team_t from, int member, shmem_team_t to) {
  const Team* const source = find(from);
  const Team* const dest = find(to);
  if (source == nullptr || dest == nullptr || member < 0 || member >= source->size()) return refused;
  return dest->index_of(source->members[member]);
}

int split(shmem_team_t handle, const Teams::Choice& choice, shmem_team_t* result) {
  *result = SHMEM_TEAM_INVALID;
  Team* const parent = find(handle);
  if (parent == nullptr || choice.start < 0 || choice.size < 1 || (choice.stride < 1 && choice.size > 1) ||
      choice.start + std::int64_t{choice.size - 1} * choice.stride >= parent->size()) {
    return refused;
  }
  const std::optional<shmem_team_t> made = job().teams().split(*parent, choice);
  if (!made && parent->self == 0)
    base::log(base::LogLevel::warning, "a PE can be in at most {} teams; destroy some", max_teams);
  *result = made.value_or(SHMEM_TEAM_INVALID);
  return made ? 0 : refused;
}

void destroy_team(shmem_team_t handle) {
  if (Team* const team = find(handle)) job().teams().destroy(*team);
}

int split_2d(shmem_team_t handle, int range, shmem_team_config_t row_config, shmem_team_t* row,
             shmem_team_config_t column_config, shmem_team_t* column) {
  *row = *column = SHMEM_TEAM_INVALID;
  const Team* const parent = find(handle);
  if (parent == nullptr || range < 1) return refused;
  const int size = parent->size();
  const int width = std::min(range, size);
  const int x = parent->self % width;
  const int row_start = parent->self - x;
  if (split(handle, {row_start, 1, std::min(width, size - row_start), row_config}, row) != 0) return refused;
  if (split(handle, {x, width, (size - x - 1) / width + 1, column_config}, column) == 0) return 0;
  destroy_team(std::exchange(*row, SHMEM_TEAM_INVALID));
  return refused;
}

// The options only promise less, and a context's lock costs nothing beside a network.
int create_context(shmem_team_t handle, long options, shmem_ctx_t* result) {
  *result = SHMEM_CTX_INVALID;
  const Team* const team = find(handle);
  if (team == nullptr || (options & ~(SHMEM_CTX_SERIALIZED | SHMEM_CTX_PRIVATE | SHMEM_CTX_NOSTORE)) != 0)
    return refused;
  try {
    *result = job().teams().create_context(*team);
  } catch (const std::bad_alloc&) {
    return refused;
  }
  return 0;
}

void destroy_context(shmem_ctx_t handle) {
  if (handle == SHMEM_CTX_DEFAULT)
    base::fail(Errc::invalid_argument, "the default context cannot be destroyed");
  if (handle == SHMEM_CTX_INVALID) return;
  quiet(context_of(handle));
  job().teams().destroy(context_of(handle));
}

int team_of(shmem_ctx_t handle, shmem_team_t* team) {
  *team = handle == SHMEM_CTX_INVALID ? SHMEM_TEAM_INVALID : context_of(handle).team().handle;
  return handle == SHMEM_CTX_INVALID ? refused : 0;
}

}  // namespace
}  // namespace weft::shmem

// clang-format off
WEFT_ROUTINE(int, shmem_team_my_pe, (shmem_team_t team), own_index(team))
WEFT_ROUTINE(int, shmem_team_n_pes, (shmem_team_t team), size_of(team))
WEFT_ROUTINE(int, shmem_team_get_config, (shmem_team_t team, long mask, shmem_team_config_t* config), get_config(team, mask, config))
WEFT_ROUTINE(int, shmem_team_translate_pe, (shmem_team_t from, int pe, shmem_team_t to), translate(from, pe, to))
WEFT_ROUTINE(int, shmem_team_split_strided,
             (shmem_team_t parent, int start, int stride, int size, const shmem_team_config_t* config, long mask, shmem_team_t* team),
             split(parent, {start, stride, size, config_of(config, mask)}, team))
WEFT_ROUTINE(int, shmem_team_split_2d,
             (shmem_team_t parent, int xrange, const shmem_team_config_t* x_config, long x_mask, shmem_team_t* x_team,
              const shmem_team_config_t* y_config, long y_mask, shmem_team_t* y_team),
             split_2d(parent, xrange, config_of(x_config, x_mask), x_team, config_of(y_config, y_mask), y_team))
WEFT_ROUTINE(void, shmem_team_destroy, (shmem_team_t team), destroy_team(team))

WEFT_ROUTINE(int, shmem_ctx_create, (long options, shmem_ctx_t* ctx), create_context(SHMEM_TEAM_WORLD, options, ctx))
WEFT_ROUTINE(int, shmem_team_create_ctx, (shmem_team_t team, long options, shmem_ctx_t* ctx), create_context(team, options, ctx))
WEFT_ROUTINE(void, shmem_ctx_destroy, (shmem_ctx_t ctx), destroy_context(ctx))
WEFT_ROUTINE(int, shmem_ctx_get_team, (shmem_ctx_t ctx, shmem_team_t* team), team_of(ctx, team))
// clang-format on
