// Renewals, through a relay that can lose or refuse them.
#include <atomic>
#include <filesystem>

#include "tests/control/rig.hpp"

namespace weft::control {
namespace {

using namespace std::chrono_literals;
using test::eventually;

class Renewals : public testing::Test {
 protected:
  std::unique_ptr<Client> connect() const {
    base::Config config = service_.client_config();
    config.service = url_;
    config.ca_file = directory_.write("ca.pem", authority_.certificate);
    return connect_to_service(config, {});
  }

  /// What is logged while the next renewals are answered with this status.
  std::string log_of_answering(int status) {
    testing::internal::CaptureStderr();
    answer_ = status;
    const int before = seen;
    EXPECT_TRUE(eventually([&] { return seen >= before + 3; }));
    return testing::internal::GetCapturedStderr();
  }

  bool honoured(const Lease& lease) { return agent_.source().honours(lease); }

  std::atomic<bool> lose_next = false;
  std::atomic<int> seen = 0;

 private:
  void relay(const Request& request, const Reply& reply) {
    if (request.target.ends_with("Renew")) {
      ++seen;
      if (lose_next.exchange(false)) return lost_.push_back(reply);
      if (answer_ != 0) return reply({answer_});
    }
    loop_.call(service_origin(service_.client_config()),
               {request.method, request.target, request.body, test::patience}, [reply](const Answer& answer) {
                 reply({answer.status, answer.body});
               });
  }

  LocalService service_{{.timeout = test::patience, .daemon = {.lease_term = 6s}}};
  LocalAgent agent_{service_.client_config(), {{"pool", 1_MiB}}};
  test::TemporaryDirectory directory_;
  Identity authority_ = make_authority();
  std::atomic<int> answer_ = 0;
  Loop loop_;
  std::vector<Reply> lost_;
  std::string url_ =
      url_of("127.0.0.1",
             loop_.listen("127.0.0.1", 0, issue(authority_, {"127.0.0.1"}),
                          [this](const Request& request, const Reply& reply) { relay(request, reply); }));
  Running running_{loop_};
};

TEST_F(Renewals, OneThatIsNeverAnsweredCostsNoLease) {
  lose_next = true;
  const auto client = connect();
  const Lease lease = client->acquire({.size_bytes = 1});
  EXPECT_TRUE(eventually([&] { return seen >= 3 || !honoured(lease); }));
  EXPECT_TRUE(honoured(lease));
}

TEST_F(Renewals, RefusalIsWarnedOfOnceAndAnOutageNever) {
  const auto client = connect();
  client->acquire({.size_bytes = 1});
  EXPECT_EQ(log_of_answering(503), "");
  const std::string log = log_of_answering(401);
  EXPECT_THAT(log, testing::HasSubstr("will expire"));
  EXPECT_EQ(std::count(log.begin(), log.end(), '\n'), 1) << log;
}

TEST(ServiceOrigin, NamesItsAuthorityWhateverTheWorkingDirectoryBecomes) {
  const test::TemporaryDirectory directory;
  const std::string file = directory.write("ca.pem", "");
  const Origin origin = service_origin(
      {.service = "127.0.0.1:1", .ca_file = std::filesystem::relative(file), .token = "token"});
  EXPECT_TRUE(std::filesystem::path(origin.ca_file).is_absolute());
  EXPECT_TRUE(std::filesystem::equivalent(origin.ca_file, file));
}

}  // namespace
}  // namespace weft::control
