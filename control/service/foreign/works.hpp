// What the service makes at other vendors' agents. Each create is journalled before it is sent.
#pragma once

#include "control/service/agents/atlas.hpp"
#include "control/service/foreign/peer.hpp"
#include "control/service/store.hpp"

namespace weft::control {

struct Work {
  enum class State {
    sent,
    made,
    doomed,  ///< to be deleted, if it exists
  };

  std::string source{};
  Peer::Place place{};
  State state = State::sent;
  bool seen = false;               ///< whether its agent has ever shown it
  std::int64_t watched_until = 0;  ///< in Unix time, since a create that had no answer may yet be carried out
  std::vector<std::string> needs{};  ///< other works, which are deleted only after it
  Json notes = Json::object();       ///< its maker's

  // Not stored.
  bool busy = false;
  bool absent = false;  ///< doomed, and only watched
  unsigned failures = 0;
  std::chrono::steady_clock::time_point next_try{};
  std::vector<std::function<void(bool)>> waiters{};
};

/// A work is known by the path that it has in the service's tree. One whose outcome is unknown is looked for,
/// and if it is not found at once it is doomed, and never sent again.
class Works {
 public:
  using Made = std::function<void(const std::exception_ptr& error, const Json& resource)>;

  /// What a dead service had sent is doomed.
  Works(Loop& loop, Store& store, Journal& journal, Atlas& atlas, const StockList& list,
        const std::string& service_id);

  /// How the Id of each chunk, connection and zone of this service starts.
  const std::string& prefix() const noexcept { return prefix_; }
  const std::map<std::string, Work>& all() const noexcept { return works_; }
  Work* find(const std::string& path);
  /// Whether a crawl should leave it out.
  bool is_own(const Source& source, const std::string& theirs) const;
  Peer peer(const Source& source) const { return {loop_, list_, source}; }
  /// With the links that the source knows.
  Json for_source(const Source& source, Json body) const;

  /// At the owner of the collection's parent. `done` runs later, and gets the resource as its agent has it.
  /// Throws if nothing was sent.
  void create(const std::string& path, const Json& body, Work work, const Made& done);
  void save(const std::string& path);
  /// `done` runs later, and says whether it is gone. If not, `settle` goes on trying. The journal is
  /// committed first.
  void doom(
      const std::string& path, const std::function<void(bool gone)>& done = [](bool) {});
  /// It stays at its agent, and is no longer this journal's business.
  void forget(const std::string& path);
  /// The source says that it has removed this. If it should be there, the source is reconciled again.
  void doubt(const Source& source, const std::string& theirs) const;
  void settle();

 private:
  void created(const std::string& path, Peer::Presence presence, const Json& made, const Answer& answer,
               const Made& done);
  void relocate(Work& work, const Json& made);
  bool is_needed(const std::string& path) const;
  void remove(const std::string& path);
  void removed(const std::string& path, bool gone);

  Loop& loop_;
  Journal& journal_;
  Atlas& atlas_;
  const StockList& list_;
  std::string prefix_;
  std::map<std::string, Work> works_;
};

}  // namespace weft::control
