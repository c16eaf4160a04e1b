// What the provider claims, and its objects before any traffic.
#include <gmock/gmock.h>

#include "tests/adapters/libfabric/node.hpp"
#include "tests/support/files.hpp"
#include "transports/fabric/old_names.hpp"

namespace weft::test {
namespace {

using testing::HasSubstr;

TEST(ProviderInfo, ClaimsWhatItDoesAndGivesWhatIsAskedFor) {
  const Info hints = weft_hints();
  const Info all = find_info(hints.get());
  ASSERT_TRUE(all);
  EXPECT_STREQ(all->fabric_attr->prov_name, "weft");
  EXPECT_EQ(all->next, nullptr) << "no utility provider stands on it";
  EXPECT_EQ(all->mode, 0);
  EXPECT_EQ(all->domain_attr->mr_mode, 0);
  EXPECT_EQ(all->caps & (FI_DIRECTED_RECV | FI_REMOTE_COMM | FI_SOURCE_ERR),
            FI_DIRECTED_RECV | FI_REMOTE_COMM);

  hints->caps = FI_TAGGED;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->av_type = FI_AV_MAP;
  const Info few = find_info(hints.get(), FI_VERSION(1, 5));
  ASSERT_TRUE(few);
  EXPECT_EQ(few->caps, FI_TAGGED | FI_SEND | FI_RECV | FI_LOCAL_COMM | FI_REMOTE_COMM);
  EXPECT_EQ(few->domain_attr->threading, FI_THREAD_DOMAIN);
  EXPECT_EQ(few->domain_attr->av_type, FI_AV_MAP);
}

TEST(ProviderInfo, RefusesWhatItDoesNot) {
  const std::vector<void (*)(fi_info&)> wishes{
      [](fi_info& hints) { hints.caps = FI_MSG | FI_HMEM; },
      [](fi_info& hints) { hints.caps = FI_MSG | FI_TRIGGER; },
      [](fi_info& hints) { hints.addr_format = FI_SOCKADDR_IN; },
      [](fi_info& hints) { hints.ep_attr->type = FI_EP_MSG; },
      [](fi_info& hints) { hints.ep_attr->tx_ctx_cnt = 2; },
      [](fi_info& hints) { hints.tx_attr->msg_order = FI_ORDER_RAW; },
      [](fi_info& hints) { hints.tx_attr->op_flags = FI_COMMIT_COMPLETE; },
      [](fi_info& hints) { hints.tx_attr->inject_size = 4097; },
      [](fi_info& hints) { hints.rx_attr->iov_limit = 5; },
      [](fi_info& hints) { hints.domain_attr->data_progress = FI_PROGRESS_AUTO; },
      [](fi_info& hints) { hints.domain_attr->mr_mode = weft::fabric::mr_basic; }};
  for (std::size_t i = 0; i < wishes.size(); ++i) {
    const Info hints = weft_hints();
    wishes[i](*hints);
    EXPECT_FALSE(find_info(hints.get())) << i;
  }
}

TEST(ProviderObjects, NoneClosesWhileAnotherUsesIt) {
  const Node node;
  for (fid* object : {&node.fabric->fid, &node.domain->fid, &node.av->fid, &node.cq->fid, &node.sent->fid})
    EXPECT_EQ(fi_close(object), -FI_EBUSY) << object->fclass;
}

TEST(ProviderObjects, WrongCallsAreRefusedAtOnce) {
  Node node;
  const fi_addr_t self = node.meet(node.name());
  Bytes bytes(4097);
  EXPECT_EQ(fi_send(node.ep, bytes.data(), 1, nullptr, self + 1, nullptr), -FI_EINVAL);
  EXPECT_EQ(fi_recv(node.ep, bytes.data(), 1, nullptr, self + 1, nullptr), -FI_EINVAL);
  EXPECT_EQ(fi_inject(node.ep, bytes.data(), bytes.size(), self), -FI_EMSGSIZE);
  const std::vector<iovec> five(5, {bytes.data(), 1});
  EXPECT_EQ(fi_sendv(node.ep, five.data(), nullptr, five.size(), self, nullptr), -FI_EINVAL);
  const fi_msg message{.addr = self};
  EXPECT_EQ(fi_sendmsg(node.ep, &message, FI_TRIGGER), -FI_EBADFLAGS);
  EXPECT_EQ(fi_recvmsg(node.ep, &message, FI_PEEK), -FI_EBADFLAGS);
  EXPECT_EQ(fi_cq_sread(node.cq, bytes.data(), 1, nullptr, 0), -FI_ENOSYS);
  node.expose(bytes, 7);
  EXPECT_THROW(node.expose(bytes, 7), std::runtime_error);
  EXPECT_FALSE(node.poll());
}

TEST(ProviderSettings, ComeFromTheFileAndTheVariablesAndAWrongOneIsNamed) {
  const TemporaryDirectory folder;
  const auto complaint = [](const Environment& environment) {
    const ScopedEnvironment settings(environment);
    return Process::fork([] { return Node().ep == nullptr; }).finish().err;
  };
  const std::string file = folder.write("weft.toml", "[provider]\ninterface = 'nowhere0'\n");
  EXPECT_THAT(complaint({{"WEFT_CONFIG", file}}),
              HasSubstr("`nowhere0`, but those with an IP address are lo"));
  EXPECT_EQ(complaint({{"WEFT_CONFIG", file}, {"FI_WEFT_INTERFACE", "lo"}, {"FI_WEFT_RING", "1 mib"}}), "");
  EXPECT_THAT(complaint({{"FI_WEFT_RING", "4K"}}), HasSubstr("a ring has 64 KiB to 64 MiB"));
  EXPECT_THAT(complaint({{"FI_WEFT_POOL", "cxl"}}), HasSubstr("set WEFT_SERVICE"));
}

TEST(AddressVector, ReusesTheLowestAddressAndNeverPrintsTheSecret) {
  const Node a;
  const Node b;
  for (const fi_addr_t expected : {0, 1, 2}) EXPECT_EQ(a.meet(b.name()), expected);
  fi_addr_t gone = 1;
  must(fi_av_remove(a.av, &gone, 1, 0));
  EXPECT_EQ(fi_av_remove(a.av, &gone, 1, 0), -FI_ENOENT);
  EXPECT_EQ(fi_inject(a.ep, "", 0, gone), -FI_EINVAL);
  EXPECT_EQ(a.meet(a.name()), 1);
  EXPECT_THROW(a.meet(std::string(112, 'f')), std::runtime_error);

  std::array<char, 64> name{};
  std::array<char, 128> text{};
  std::size_t size = name.size();
  must(fi_av_lookup(a.av, 0, name.data(), &size));
  size = text.size();
  EXPECT_THAT(fi_av_straddr(a.av, name.data(), text.data(), &size),
              testing::MatchesRegex("weft://127.0.0.1:[0-9]+/[0-9a-f]{16}"));
}

TEST(AddressVector, AnExportGivesAnotherTheSameAddresses) {
  const Node a;
  const Node b;
  const Node c;
  for (const Node* node : {&a, &a, &b}) a.meet(node->name());
  fi_addr_t gone = 1;
  must(fi_av_remove(a.av, &gone, 1, 0));
  std::size_t size = 0;
  EXPECT_EQ(a.weft->av_export(a.av, nullptr, &size), -FI_ETOOSMALL);
  Bytes bytes(size);
  must(a.weft->av_export(a.av, bytes.data(), &size));

  EXPECT_EQ(c.weft->av_import(c.av, bytes.data(), size - 1), -FI_EINVAL);
  EXPECT_EQ(c.weft->av_import(c.av, bytes.data(), 3), -FI_EINVAL);
  Bytes newer = bytes;
  newer[4] = std::byte{2};
  EXPECT_EQ(c.weft->av_import(c.av, newer.data(), size), -FI_EOPNOTSUPP);
  must(c.weft->av_import(c.av, bytes.data(), size));
  EXPECT_EQ(c.weft->av_import(c.av, bytes.data(), size), -FI_EINVAL);

  char letter = 0;
  must(fi_recv(b.ep, &letter, 1, nullptr, FI_ADDR_UNSPEC, nullptr));
  Node::retry([&] { return fi_inject(c.ep, "x", 1, 2); });
  b.done();
  EXPECT_EQ(letter, 'x');
  EXPECT_EQ(c.meet(c.name()), gone);
}

}  // namespace
}  // namespace weft::test
