// Writing to another vendor's agent or server. All that Sunfish's reference does its own way is tolerated
// here.
#pragma once

#include "control/service/agents/source.hpp"

namespace weft::control {

/// Why an answer is no success, in a few words.
std::string reason_of(const Answer& answer);

/// The addresses under `sunfish` in weft.toml.
class StockList {
 public:
  explicit StockList(std::vector<std::string> addresses) noexcept : addresses_(std::move(addresses)) {}

  bool has(const std::string& host) const;
  /// Takes a URL without TLS only if it is listed. Throws.
  Url url_of(const std::string& text) const;

 private:
  std::vector<std::string> addresses_;
};

/// A value, which outlives its source. Its paths are that source's own.
class Peer {
 public:
  enum class Presence { present, absent, unknown };
  /// `manager` is the ManagingAgent that a stock server gives the resource or its parent.
  struct Place {
    std::string path;
    std::string manager;
    /// Where the agent chose the path, and so may give it to another, the Name by which this one is known.
    std::string name{};
  };
  using Found = std::function<void(Presence presence, const Json& body)>;

  Peer(Loop& loop, const StockList& list, const Source& source) noexcept
      : loop_(&loop), list_(&list), agent_(source.agent), dialect_(source.dialect) {}

  /// A stock server's links to nested collections have lost their middle.
  static void mend_links(const std::string& path, Json& body);
  static std::string manager_of(const Json& resource);

  /// Never repeated. If the answer is a task, `done` gets the task's result.
  void send(const std::string& method, const std::string& path, const Json& body,
            const AgentLink::Done& done) const;
  /// `absent` means a refusal, and `unknown` that it may have been made all the same.
  void create(const Place& place, Json body,
              const std::function<void(Presence, const Json& made, const Answer&)>& done) const;
  void patch(const std::string& path, const Json& present, const Json& changes,
             const AgentLink::Done& done) const;
  /// Asks whoever really knows.
  void probe(const Place& place, const Found& done) const;
  /// The same, but only an agent that has `holder` is believed.
  void probe_in(const std::string& holder, const Place& place, const Found& done) const;
  /// `absent` is success.
  void erase(const Place& place, const Found& done) const;
  /// An agent may choose the URI of what it makes, and then only the Name tells.
  void find_named(const std::string& collection, const std::string& name, const Found& done) const;

 private:
  void await_task(const std::string& monitor, unsigned polls_left, const AgentLink::Done& done) const;
  void ask_agent(const Place& place, const std::string& method, const AgentLink::Done& done) const;
  void search(std::vector<std::string> paths, const std::string& name, const Found& done) const;

  Loop* loop_;
  const StockList* list_;
  std::shared_ptr<AgentLink> agent_;
  Dialect dialect_;
};

}  // namespace weft::control
