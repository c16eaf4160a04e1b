// The host, against targets that have limits, fail, and break the protocol.
#include <random>

#include "tests/transports/nvme/rig.hpp"
#include "transports/nvme/chap.hpp"

namespace weft::test {
namespace {

namespace io = nvme::io;
namespace pdu = nvme::pdu;
using nvme::ControllerIdentity;
using Passing = Relay::Passing;

class NvmeHost : public testing::Test {
 protected:
  Region connect() { return runtime.connect(rig.target(relay.address())); }

  std::string next_event(std::string_view words) const {
    while (const std::optional<Event> event = runtime.next_event(patience)) {
      if (event->text.find(words) != std::string::npos) return event->text;
    }
    return "no event";
  }

  Verdict round_trip(const Region& region, std::uint64_t offset, std::uint64_t size) {
    const Bytes bytes = noise(size, ++seed_);
    Bytes back(size);
    if (Verdict put = succeeded(queue.put(region, offset, bytes)); !put) return put;
    if (Verdict got = succeeded(queue.get(region, offset, back)); !got) return got;
    return same_bytes(back, bytes);
  }

  /// Changes the next PDU for which `change` says true, and no later one.
  void once(const std::function<bool(Passing&)>& change) {
    relay.set_hook([change, done = false](Passing& passing) mutable { done = done || change(passing); });
  }

  TargetRig rig;
  Relay relay{rig.rails.at(0)};
  const Runtime runtime = Runtime::open({.timeout = patience});
  Queue queue = runtime.queue();

 private:
  std::uint64_t seed_ = 0;
};

TEST_F(NvmeHost, FindsTheOnlySubsystemAndNamespaceByItself) {
  const Region region =
      runtime.connect({.address = " " + rig.rails.at(0).address + "\r\n", .host_nqn = rig.names().host});
  EXPECT_EQ(std::tuple(region.size(), region.block_size(), region.path()),
            std::tuple(rig.size, 512U, Path::nvme));
  EXPECT_TRUE(round_trip(region, 3, 70'000));
  EXPECT_TRUE(round_trip(runtime.redeem(region.ticket()), 5, 100));
}

TEST_F(NvmeHost, SaysWhyItCannotConnect) {
  const auto refusal = [&](const std::function<void(NvmeTarget&)>& change, Errc code) {
    NvmeTarget target = rig.target();
    change(target);
    std::string sentence;
    EXPECT_TRUE(failed_with(error_of([&] { runtime.connect(target); }, &sentence), {code})) << sentence;
    return sentence;
  };
  using T = NvmeTarget&;
  EXPECT_THAT(refusal([](T t) { t.nqn = "nqn.2014-08.org.example:none"; }, Errc::not_found),
              HasSubstr("org.example:none"));
  EXPECT_THAT(refusal([](T t) { t.host_nqn = "nqn.2014-08.org.example:me"; }, Errc::denied),
              HasSubstr("allowed hosts"));
  EXPECT_THAT(refusal([](T t) { t.nqn = t.host_nqn = ""; }, Errc::not_found), HasSubstr("no subsystem"));
  EXPECT_THAT(refusal([](T t) { t.namespace_id = 2; }, Errc::not_found), HasSubstr("no namespace 2"));
  EXPECT_THAT(refusal([](T t) { t.nqn.resize(224, 'x'); }, Errc::invalid_argument), HasSubstr("223"));
  EXPECT_THAT(refusal([](T t) { t.address = "127.0.0.1:70000"; }, Errc::invalid_argument),
              HasSubstr("HOST:PORT"));
  EXPECT_THAT(refusal([](T t) { t.address = ""; }, Errc::invalid_argument), HasSubstr("1 to 16"));
  EXPECT_THAT(refusal([](T t) { t.key = "DHHC-1:00:c2VjcmV0:"; }, Errc::invalid_argument),
              Not(HasSubstr("c2VjcmV0")));
  const std::string vacated = Relay(rig.rails.at(0)).address();
  EXPECT_THAT(refusal([&](T t) { t.address = vacated; }, Errc::peer_lost), HasSubstr("refused"));
}

TEST_F(NvmeHost, ProvesItsKey) {
  const TargetRig guarded(true);
  NvmeTarget target = guarded.target();
  EXPECT_TRUE(round_trip(runtime.connect(target), 0, 5000));
  const std::string other = nvme::chap::Key::derived_from("other");
  target.controller_key = other;
  EXPECT_ERROR(error_of([&] { runtime.connect(target); }), denied);
  target.controller_key = "";
  for (const std::string& key : {other, std::string()}) {
    target.key = key;
    EXPECT_ERROR(error_of([&] { runtime.connect(target); }), denied);
  }
}

// As SPDK's target does.
TEST_F(NvmeHost, TakesAuthenticationMessagesThatDoNotFillTheirRoom) {
  const TargetRig guarded(true);
  Relay terse(guarded.rails.at(0));
  std::atomic<int> shortened = 0;
  terse.set_hook([&](Passing& passing) {
    if (passing.type() != Type::target_data || passing.command.opcode != nvme::fabrics::opcode) return;
    auto& transfer = view<pdu::Transfer>(passing.pdu);
    transfer.length = 48;
    transfer.header.total_bytes = transfer.header.data_offset + transfer.length;
    passing.pdu.resize(transfer.header.total_bytes);
    ++shortened;
  });
  EXPECT_TRUE(round_trip(runtime.connect(guarded.target(terse.address())), 0, 5000));
  EXPECT_GE(shortened, 4);
}

TEST_F(NvmeHost, KeepsToTheTargetsLimits) {
  std::size_t in_flight = 0, most_in_flight = 0, largest = 0, largest_inside = 0, largest_part = 0,
              others = 0;
  relay.set_hook([&](Passing& passing) {
    if (passing.type() == Type::response) view<pdu::Greeting>(passing.pdu).limit = 4096;
    if (auto* const identity = passing.identity<ControllerIdentity>(nvme::identify::controller)) {
      identity->max_transfer_shift = 2;
      identity->max_commands = 3;
      identity->command_capsule = 4 + 1024 / 16;
      identity->commands = 0;
    }
    if (passing.on_admin_queue || passing.command.opcode == nvme::fabrics::opcode) return;
    const auto header = view<pdu::Header>(passing.pdu);
    const std::size_t data = header.total_bytes - header.header_bytes;
    if (header.type == Type::command) {
      most_in_flight = std::max(most_in_flight, ++in_flight);
      largest = std::max<std::size_t>(largest, passing.command.data.length);
      largest_inside = std::max(largest_inside, data);
      others += passing.command.opcode > io::read;
    }
    if (header.type == Type::host_data) largest_part = std::max(largest_part, data);
    if (header.type == Type::completion || header.type == Type::target_data) --in_flight;
  });
  const Region region = connect();
  for (const std::uint64_t size : {1024, 1536, 300'001}) EXPECT_TRUE(round_trip(region, 0, size));
  EXPECT_OK(queue.execute(Operation::zero(region, 0, 300'001)));
  EXPECT_OK(queue.execute(Operation::discard(region, 0, 1_MiB)));
  relay.set_hook({});
  EXPECT_EQ(std::tie(most_in_flight, largest, largest_inside, largest_part, others),
            std::tuple(3U, 16_KiB, 1024U, 4096U, 0U));
  EXPECT_TRUE(all_zero(rig.contents()));
}

TEST_F(NvmeHost, GivesEachQueueItsOwnAndReusesThoseOfEndedOnes) {
  relay.set_hook([](Passing& passing) {
    if (passing.on_admin_queue && passing.type() == Type::completion &&
        passing.command.dword10 == nvme::feature::queues)
      view<pdu::Answer>(passing.pdu).completion.result = 0x1'0001;
  });
  const Region region = connect();
  Bytes bytes(8);
  EXPECT_OK(queue.get(region, 0, bytes));
  for (int round = 0; round < 5; ++round) {
    Queue second = runtime.queue();
    EXPECT_OK(second.get(region, 0, bytes));
    EXPECT_ERROR(runtime.queue().get(region, 0, bytes), limit_exceeded);
  }
  EXPECT_EQ(relay.connections(), 3U);
}

TEST_F(NvmeHost, AMalformedPduEndsOnlyItsConnection) {
  using Change = void (*)(Bytes&);
  const std::vector<std::tuple<Type, Change, const char*>> faults{
      {Type::target_data, [](Bytes& p) { view<pdu::Header>(p).type = Type{0x77}; }, "type"},
      {Type::target_data, [](Bytes& p) { view<pdu::Header>(p).header_bytes = 200; }, "wrong length"},
      {Type::target_data, [](Bytes& p) { view<pdu::Header>(p).data_offset = 4; }, "lengths"},
      {Type::target_data, [](Bytes& p) { view<pdu::Header>(p).total_bytes = UINT32_MAX; }, "did not ask"},
      {Type::target_data, [](Bytes& p) { view<pdu::Transfer>(p).offset = 512; }, "did not ask"},
      {Type::target_data, [](Bytes& p) { view<pdu::Transfer>(p).command = 5000; }, "not waiting"},
      {Type::target_data,
       [](Bytes& p) {
         p.resize(p.size() + 512);
         view<pdu::Header>(p).total_bytes += 512;
         view<pdu::Transfer>(p).length += 512;
       },
       "did not ask"},
      {Type::target_data,
       [](Bytes& p) {
         p.resize(p.size() - 512);
         view<pdu::Header>(p).total_bytes -= 512;
         view<pdu::Transfer>(p).length -= 512;
       },
       "without all"},
      {Type::ready, [](Bytes& p) { view<pdu::Transfer>(p).length += 1; }, "does not have"},
      {Type::ready, [](Bytes& p) { view<pdu::Header>(p).type = Type::target_termination; },
       "the connection to"},
  };
  const Region region = connect();
  const Region bystander = runtime.connect(rig.target());
  for (const auto& [type, change, words] : faults) {
    const bool put = type == Type::ready;
    once([&, type = type, change = change](Passing& passing) {
      return passing.is_io(type, put ? io::write : io::read) && (change(passing.pdu), true);
    });
    Bytes bytes = noise(65_KiB, 1);
    const std::span used = std::span(bytes).first(64_KiB);
    EXPECT_ERROR(put ? queue.put(region, 0, used) : queue.get(region, 0, used), malformed) << words;
    EXPECT_TRUE(same_bytes(std::span(bytes).subspan(64_KiB),
                           std::span<const std::byte>(noise(65_KiB, 1)).subspan(64_KiB)));
    EXPECT_THAT(next_event("has ended"), HasSubstr(words));
    EXPECT_TRUE(round_trip(bystander, 1_MiB, 1000));
    if (!put) {
      EXPECT_TRUE(round_trip(region, 0, 1000));
    }
  }
}

TEST_F(NvmeHost, DigestsCatchDamageAndTheCommandGoesAgain) {
  NvmeTarget target = rig.target(relay.address());
  target.header_digests = target.data_digests = true;
  const Runtime brisk = Runtime::open({.timeout = 10s});
  queue = brisk.queue();
  const Region region = brisk.connect(target);
  for (const auto& [type, opcode, at] : std::initializer_list<std::tuple<Type, std::uint8_t, std::size_t>>{
           {Type::target_data, io::read, 100},
           {Type::target_data, io::read, 13},
           {Type::host_data, io::write, 100}}) {
    const std::size_t before = relay.connections();
    once([type = type, opcode = opcode, at = at](Passing& passing) {
      return passing.is_io(type, opcode) && (passing.pdu.at(at) ^= std::byte{1}, true);
    });
    EXPECT_TRUE(round_trip(region, 0, 64_KiB));
    EXPECT_EQ(relay.connections(), before + 2);
  }
  relay.set_hook([](Passing& passing) {
    if (passing.is_io(Type::target_data, io::read)) passing.pdu.at(100) ^= std::byte{1};
  });
  Bytes bytes(512);
  EXPECT_ERROR(queue.get(region, 0, bytes), malformed) << "nothing is retried for ever";
}

TEST_F(NvmeHost, ACommandThatTheTargetFailsFailsAlone) {
  const Region region = connect();
  once([](Passing& passing) {
    if (!passing.is_io(Type::completion, io::write)) return false;
    view<pdu::Answer>(passing.pdu).completion.status = nvme::Completion::of(Code::write_fault).status;
    return true;
  });
  EXPECT_ERROR(queue.put(region, 0, noise(512, 1)), device);
  EXPECT_EQ(queue.last_failure().outcome(), Outcome::unknown);
  EXPECT_TRUE(round_trip(region, 0, 512));
  EXPECT_EQ(relay.connections(), 2U);
}

TEST_F(NvmeHost, EachCommandEndsOnceThoughConnectionsAreCut) {
  const Region region = connect();
  const Bytes bytes = noise(rig.size, 1);
  constexpr std::uint64_t piece = 20'001, count = TargetRig::size / piece;
  for (std::uint64_t tag = 0; tag < count; ++tag)
    ASSERT_OK(queue.prepare(
        Operation::put(region, tag * piece, std::span(bytes).subspan(tag * piece, piece)).tag(tag)));
  queue.submit();
  std::array<Completion, 20> some;
  std::set<std::uint64_t> ended;
  while (const std::size_t reaped = queue.reap(some, some.size())) {
    for (const Completion& completion : std::span(some).first(reaped)) {
      EXPECT_OK(completion.error());
      EXPECT_TRUE(ended.insert(completion.tag()).second);
    }
    relay.cut();
  }
  EXPECT_EQ(ended.size(), count);
  EXPECT_GT(relay.connections(), 10U);
  const Bytes landed = rig.contents();
  EXPECT_TRUE(same_bytes(std::span(landed).first(count * piece), std::span(bytes).first(count * piece)));
}

TEST_F(NvmeHost, OverlappingWritesLandInOrderThoughConnectionsAreCutAndZeroingFails) {
  const Region region = connect();
  relay.set_hook([](Passing& passing) {
    if (passing.is_io(Type::command, io::write_zeroes)) view<pdu::Capsule>(passing.pdu).command.space = 2;
    if (passing.is_io(Type::completion, io::write_zeroes))
      view<pdu::Answer>(passing.pdu).completion.status = nvme::Completion::of(Code::write_fault).status;
  });
  const Bytes bytes = noise(rig.size, 1);
  Bytes model = bytes;
  ASSERT_OK(queue.put(region, 0, bytes));
  std::mt19937_64 random(1);
  for (int count = 0; count < 300; ++count) {
    const std::uint64_t size = count % 10 == 0 ? 700'001 : 1 + random() % 9000;
    const std::uint64_t offset = random() % 800'000;
    const auto source = std::span(bytes).subspan(random() % 1_MiB, size);
    const bool zeros = count % 7 == 0;
    ASSERT_OK(queue.prepare(zeros ? Operation::zero(region, offset, size)
                                  : Operation::put(region, offset, source)));
    for (std::uint64_t at = 0; at < size; ++at) model[offset + at] = zeros ? std::byte{0} : source[at];
  }
  queue.submit();
  std::array<Completion, 25> some;
  while (const std::size_t reaped = queue.reap(some, some.size())) {
    for (const Completion& completion : std::span(some).first(reaped)) EXPECT_OK(completion.error());
    relay.cut();
  }
  EXPECT_TRUE(same_bytes(rig.contents(), model));
}

TEST_F(NvmeHost, NoQueueStartsAgainWhileAnotherKindOfTargetMayRunALostWrite) {
  std::atomic<bool> written = false;
  relay.set_hook([&](Passing& passing) {
    if (auto* const identity = passing.identity<ControllerIdentity>(nvme::identify::controller))
      identity->model.set("Linux");
    if (passing.is_io(Type::command, io::write) && !written.exchange(true))
      view<pdu::Header>(passing.pdu).type = Type{0x77};
  });
  const Region region = connect();
  EXPECT_FALSE(succeeded(runtime.queue({.timeout = 500ms}).put(region, 0, noise(512, 1))));
  EXPECT_TRUE(written);
  EXPECT_ERROR(runtime.queue({.timeout = 500ms}).put(region, 0, noise(512, 2)), peer_lost);
  relay.set_hook({});
  EXPECT_TRUE(all_zero(rig.contents()));
}

// The host asks for a keep-alive time of 1 s, and would wait little longer than that.
TEST_F(NvmeHost, WaitsForALostWriteAsLongAsItsControllerSays) {
  const Runtime brisk = Runtime::open({.timeout = 9s});
  for (const bool by_keep_alive : {true, false}) {
    relay.set_hook([by_keep_alive, written = false](Passing& passing) mutable {
      if (auto* const identity = passing.identity<ControllerIdentity>(nvme::identify::controller)) {
        identity->model.set("other");
        if (!by_keep_alive) view<std::uint16_t>(passing.pdu, sizeof(pdu::Transfer) + 386) = 60'000;
      }
      if (by_keep_alive && passing.on_admin_queue && passing.type() == Type::completion &&
          passing.command.opcode == nvme::admin::get_features)
        view<pdu::Answer>(passing.pdu).completion.result = 60'000;
      if (passing.is_io(Type::command, io::write) && !std::exchange(written, true))
        view<pdu::Header>(passing.pdu).type = Type{0x77};
    });
    const Region region = brisk.connect(rig.target(relay.address()));
    EXPECT_FALSE(succeeded(brisk.queue({.timeout = 500ms}).put(region, 0, noise(512, 1))));
    EXPECT_FALSE(succeeded(brisk.queue({.timeout = 2s}).put(region, 0, noise(512, 2)))) << by_keep_alive;
  }
  EXPECT_TRUE(all_zero(rig.contents()));
}

TEST_F(NvmeHost, FailsOverFromASilentAddressWhoseWritesNeverLandLater) {
  const Runtime brisk = Runtime::open({.timeout = 5s});
  const Region region = brisk.connect(rig.target(relay.address() + ", " + rig.rails.at(0).address));
  queue = brisk.queue({.timeout = patience});
  EXPECT_THAT(region.path_reason(), HasSubstr(relay.address()));
  ASSERT_TRUE(round_trip(region, 0, 4096));
  relay.hold(true);
  EXPECT_OK(queue.put(region, 0, noise(4096, 7)));
  EXPECT_OK(queue.put(region, 0, noise(4096, 8)));

  std::atomic<bool> passed = false;
  relay.set_hook([&](Passing& passing) { passed = passed || passing.is_io(Type::command, io::write); });
  relay.hold(false);
  ASSERT_TRUE(eventually([&] { return passed.load(); }));
  relay.set_hook({});
  const Bytes landed = rig.contents();
  EXPECT_TRUE(same_bytes(std::span(landed).first(4096), noise(4096, 8)));
}

TEST_F(NvmeHost, APersistFailsOnceAfterTheTargetHasLostItsCache) {
  std::string serial = "first boot";
  const auto hook = [&serial](Passing& passing) {
    if (auto* const identity = passing.identity<ControllerIdentity>(nvme::identify::controller)) {
      identity->write_cache = 1;
      identity->serial.set(serial);
    }
  };
  relay.set_hook(hook);
  const Region region = connect();
  ASSERT_TRUE(round_trip(region, 0, 512));
  relay.cut();
  EXPECT_OK(queue.persist(region, 0, 512));

  relay.set_hook({});
  serial = "second boot";
  relay.set_hook(hook);
  relay.cut();
  EXPECT_ERROR(queue.persist(region, 0, 512), peer_lost);
  EXPECT_EQ(queue.last_failure().outcome(), Outcome::unknown);
  EXPECT_OK(queue.persist(region, 0, 512));
  relay.set_hook({});
}

TEST_F(NvmeHost, NeverWritesToAnotherNamespaceThatHasTakenItsPlace) {
  const Region region = connect();
  relay.set_hook([](Passing& passing) {
    if (auto* const names = passing.identity<nvme::Reserved<20>>(nvme::identify::space_names))
      names->back() ^= 1;
  });
  relay.cut();
  EXPECT_THAT(next_event("cannot use"), HasSubstr("is not the one that it was"));
  EXPECT_ERROR(runtime.queue({.timeout = 200ms}).put(region, 0, noise(512, 1)), peer_lost);
  EXPECT_TRUE(all_zero(rig.contents()));
}

}  // namespace
}  // namespace weft::test
