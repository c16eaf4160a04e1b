// Other vendors' agents and Sunfish's reference server, played on loopback.
#pragma once

#include "tests/control/web.hpp"

namespace weft::control {

using Documents = std::map<std::string, Json>;

/// The fabric X, with a switch; the systems A and B; the chassis Box, with 1 GiB of CXL memory in the domain
/// 1, and the GPUs G1 and G2; and the NVMe subsystem S.
Documents small_fabric(const std::string& uuid = "11111111-1111-4111-8111-111111111111");

/// The Redfish reference data, or empty where it is absent.
std::string reference_data();
Documents mockup(const std::string& name);
/// The steps of a transcript such as "05-compose-memory".
Json transcript(const std::string& name);

/// A service's settings that allow stock agents and subscribers on loopback.
base::Config sunfish_config();
inline constexpr const char* sunfish_toml =
    "[daemon]\nsunfish = ['127.0.0.1']\nsubscribers = ['127.0.0.1']\n";

class Vendor {
 public:
  enum class Habits {
    standard,  ///< TLS and a token; a create is a POST to the collection
    stock,     ///< neither; it is a POST to the new member
  };
  /// Decides what becomes of a request that is no GET. `act` carries it out. With no response, the connection
  /// closes.
  using Fault =
      std::function<std::optional<Response>(const Request& request, const std::function<Response()>& act)>;

  explicit Vendor(Documents documents, Habits habits = Habits::stock, const std::string& name = "vendor");

  const std::string& url() const noexcept { return url_; }
  std::string public_key() const { return public_key_of(identity_); }
  /// Its AggregationSource, once it has been given its Context.
  std::string source();

  Said register_with(const Web& service);
  Said announce(const Web& service, const std::string& message, const std::string& origin);
  /// Registers, and uploads each of its fabrics. Throws.
  void join(const Web& service);

  Documents documents();
  void put(const std::string& path, const Json& body);
  void erase(const std::string& path);
  /// The URIs of what has been created, and not deleted.
  std::vector<std::string> made();
  /// Each as "METHOD PATH".
  std::vector<std::string> writes();
  void set_fault(Fault fault);
  void set_silent(bool silent);
  /// A GET at or below the path gets this status, or is served again if that is 0.
  void set_status(const std::string& path, int status);

  Response handle(const Request& request);

 private:
  void serve(const Request& request, const Reply& reply);
  Response show(const std::string& path) const;
  Response create(const std::string& path, Json body);

  std::mutex mutex_;
  Documents documents_;
  Habits habits_;
  std::string method_;
  std::set<std::string> made_;
  std::vector<std::string> writes_;
  std::map<std::string, int> statuses_;
  Fault fault_;
  unsigned volumes_ = 0;
  bool silent_ = false;
  Identity identity_ = issue(make_authority(), {"127.0.0.1"});
  Loop loop_;
  std::string url_;
  Running running_{loop_};
};

/// It stands before stock agents with a stale copy of their trees, and fails as the transcripts record.
class StockServer {
 public:
  explicit StockServer(std::vector<Vendor*> agents);

  const std::string& url() const noexcept { return url_; }
  std::size_t faults() const noexcept { return faults_; }

 private:
  void serve(const Request& request, const Reply& reply);
  void store(const std::string& path, Json body, std::size_t agent);

  std::vector<Vendor*> agents_;
  Documents copies_;
  std::map<std::string, std::size_t> owners_;
  Response after_delete_;
  Response after_nvme_create_;
  std::atomic<std::size_t> faults_ = 0;
  Loop loop_;
  std::string url_;
  std::optional<Running> running_;
};

}  // namespace weft::control
