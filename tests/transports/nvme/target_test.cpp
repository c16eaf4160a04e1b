// The embedded target, against a host whose own checks are bypassed.
#include "tests/transports/nvme/rig.hpp"
#include "transports/nvme/chap.hpp"
#include "transports/nvme/names.hpp"

namespace weft::test {
namespace {

namespace io = nvme::io;
namespace pdu = nvme::pdu;
using nvme::DataBlock;
using pdu::Objection;

template <class Pdu>
Bytes framed(Pdu unit, std::span<const std::byte> data = {}) {
  unit.header.header_bytes = sizeof unit;
  unit.header.data_offset = data.empty() ? 0 : sizeof unit;
  unit.header.total_bytes = static_cast<std::uint32_t>(sizeof unit + data.size());
  return nvme::chap::join({nvme::bytes_of(unit), data});
}

Bytes capsule(nvme::Command command, std::span<const std::byte> data = {}) {
  if (!data.empty())
    command.data = {.length = static_cast<std::uint32_t>(data.size()), .type = DataBlock::in_capsule};
  return framed(pdu::Capsule{.command = command}, data);
}

nvme::Command on_blocks(std::uint8_t opcode, std::uint64_t first, std::uint32_t blocks) {
  return {.opcode = opcode,
          .space = 1,
          .data = {.length = opcode == io::write_zeroes ? 0 : blocks * 512, .type = DataBlock::by_transport},
          .dword10 = static_cast<std::uint32_t>(first),
          .dword11 = static_cast<std::uint32_t>(first >> 32),
          .dword12 = blocks - 1};
}

class RawQueue {
 public:
  explicit RawQueue(const base::Rail& rail, bool greet = true) : socket_(dial(rail)) {
    if (!greet) return;
    send(framed(pdu::Greeting{{Type::request}}));
    receive();
  }

  void send(const Bytes& bytes) const { send_all(socket_.get(), bytes); }
  void hang_up() const { ::shutdown(socket_.get(), SHUT_WR); }
  Bytes receive() const { return receive_pdu(socket_.get()); }

  /// Skips data.
  nvme::Completion run(const nvme::Command& command, std::span<const std::byte> data = {}) const {
    send(capsule(command, data));
    Bytes answer = receive();
    if (view<pdu::Header>(answer).type == Type::target_data) answer = receive();
    return view<pdu::Answer>(answer).completion;
  }

  nvme::Completion connect(const base::Namespace& names, std::uint32_t queue,
                           std::uint64_t controller = nvme::any_controller, std::uint32_t entries = 8) const {
    nvme::ConnectData data{nvme::host_id_of(names.host), static_cast<std::uint16_t>(controller)};
    data.subsystem.set(names.subsystem);
    data.host.set(names.host);
    return run({.opcode = nvme::fabrics::opcode,
                .space = nvme::fabrics::connect,
                .dword10 = queue << 16,
                .dword11 = entries - 1},
               nvme::bytes_of(data));
  }

  Code enable() const {
    return run({.opcode = nvme::fabrics::opcode, .dword11 = nvme::property::configuration, .dword12 = 1})
        .code();
  }

  /// Why the target ends the connection, after whatever it has answered.
  std::optional<Objection> objection() const {
    std::optional<Objection> found;
    for (Bytes unit; !(unit = receive()).empty();) {
      if (view<pdu::Header>(unit).type == Type::target_termination)
        found = view<pdu::Termination>(unit).objection;
    }
    return found;
  }

 private:
  base::Fd socket_;
};

struct RawHost {
  RawHost(const base::Rail& rail, const base::Namespace& names) : admin(rail), queue(rail) {
    controller = admin.connect(names, 0).result;
    EXPECT_EQ(admin.enable(), Code::success);
    EXPECT_EQ(queue.connect(names, 1, controller).code(), Code::success);
  }

  RawQueue admin, queue;
  std::uint64_t controller;
};

class NvmeTargetTest : public testing::Test {
 protected:
  static constexpr std::uint64_t blocks = TargetRig::size / 512;

  void TearDown() override { EXPECT_TRUE(all_zero(rig.contents())); }

  TargetRig rig;
  const base::Rail rail = rig.rails.at(0);
  const Bytes block = noise(512, 1);
};

TEST_F(NvmeTargetTest, StrangersWhoDiscoverCannotCrowdOutAHolder) {
  const base::Namespace stranger{.subsystem = std::string(nvme::discovery_nqn),
                                 .host = "nqn.2014-08.org.example:me"};
  std::list<RawQueue> crowd;
  for (int count = 0; count < 16; ++count)
    ASSERT_EQ(crowd.emplace_back(rail).connect(stranger, 0).code(), Code::success);
  EXPECT_EQ(RawQueue(rail).connect(stranger, 0).code(), Code::controller_busy);
  EXPECT_EQ(RawQueue(rail).connect(rig.names(), 0).code(), Code::success);
}

TEST_F(NvmeTargetTest, RefusesWhatLiesOutsideItsNamespace) {
  const RawHost host(rail, rig.names());
  for (const std::uint64_t first : {blocks, blocks << 32, UINT64_MAX, UINT64_MAX / 512 + 1}) {
    EXPECT_EQ(host.queue.run(on_blocks(io::write, first, 1), block).code(), Code::out_of_range);
    EXPECT_EQ(host.queue.run(on_blocks(io::read, first, 1)).code(), Code::out_of_range);
    EXPECT_EQ(host.queue.run(on_blocks(io::write_zeroes, first - 1, 2)).code(), Code::out_of_range);
    const nvme::Command discard{.opcode = io::dataset_management, .space = 1, .dword11 = io::deallocate};
    EXPECT_EQ(host.queue.run(discard, nvme::bytes_of(nvme::BlockRange{0, 1, first})).code(),
              Code::out_of_range);
  }
  EXPECT_EQ(host.queue.run(on_blocks(io::write, 0, 2), block).code(), Code::wrong_data_length);
  EXPECT_EQ(host.queue.run(on_blocks(io::read, 0, 513)).code(), Code::invalid_field);
  EXPECT_EQ(host.queue.run(on_blocks(0x7e, 0, 1)).code(), Code::invalid_opcode);
  nvme::Command other = on_blocks(io::write, 0, 1);
  other.space = 2;
  EXPECT_EQ(host.queue.run(other, block).code(), Code::invalid_namespace);
  EXPECT_EQ(host.admin.run(on_blocks(io::write, 0, 1), block).code(), Code::invalid_opcode);
  EXPECT_EQ(host.queue.run(on_blocks(io::read, blocks - 1, 1)).code(), Code::success);
}

TEST_F(NvmeTargetTest, TheHeadOfAQueueWrapsOnlyAtItsSize) {
  constexpr std::uint32_t entries = 101, batch = entries - 1;
  const RawHost host(rail, rig.names());
  const RawQueue odd(rail);
  ASSERT_EQ(odd.connect(rig.names(), 2, host.controller, entries).head, 1);
  Bytes flushes;
  for (std::uint16_t id = 0; id < batch; ++id)
    flushes = nvme::chap::join({flushes, capsule({.opcode = io::flush, .id = id, .space = 1})});
  for (std::uint32_t sent = 1 + batch; sent < 66'000; sent += batch) {
    odd.send(flushes);
    Bytes last;
    for (std::uint32_t count = 0; count < batch; ++count) last = odd.receive();
    ASSERT_EQ(view<pdu::Answer>(last).completion.head, sent % entries) << sent;
  }
}

TEST_F(NvmeTargetTest, BindsAReadOnlyLease) {
  const RawHost host(rail, rig.names_of(rig.grant(base::Rights::read)));
  EXPECT_EQ(host.queue.run(on_blocks(io::write, 0, 1), block).code(), Code::write_protected);
  EXPECT_EQ(host.queue.run(on_blocks(io::write_zeroes, 0, 1)).code(), Code::write_protected);
  EXPECT_EQ(host.queue.run(on_blocks(io::read, 0, 1)).code(), Code::success);
}

TEST_F(NvmeTargetTest, AdmitsOnlyTheLeasesHostAndOnlyToItsOwnController) {
  const RawHost host(rail, rig.names());
  const base::Namespace other = rig.names_of(rig.grant(base::Rights::read));
  EXPECT_EQ(RawQueue(rail).connect({.subsystem = rig.names().subsystem, .host = other.host}, 0).code(),
            Code::invalid_host);
  EXPECT_EQ(RawQueue(rail).connect(other, 2, host.controller).code(), Code::invalid_parameter);
  EXPECT_EQ(RawQueue(rail).connect(rig.names(), 1, host.controller).code(), Code::out_of_sequence);
  EXPECT_EQ(RawQueue(rail).connect(rig.names(), 129, host.controller).code(), Code::invalid_parameter);
  EXPECT_EQ(RawQueue(rail).run(on_blocks(io::write, 0, 1), block).code(), Code::out_of_sequence);
}

TEST_F(NvmeTargetTest, WithKeysDoesNothingForAHostThatHasNotProvedItsOwn) {
  const TargetRig guarded(true);
  const Region held = Runtime::open({.timeout = patience}).connect(guarded.target());
  const RawQueue admin(guarded.rails.at(0));
  const std::uint64_t controller = admin.connect(guarded.names(), 0).result & 0xffff;
  EXPECT_EQ(admin.enable(), Code::authentication_required);

  // Nor can it ride on the controller of one that has.
  const RawQueue rider(guarded.rails.at(0));
  EXPECT_NE(rider.connect(guarded.names(), 9, controller - 1).result & nvme::fabrics::authentication_required,
            0U);
  EXPECT_EQ(rider.run(on_blocks(io::write, 0, 1), block).code(), Code::authentication_required);
  EXPECT_TRUE(all_zero(guarded.contents()));
}

TEST_F(NvmeTargetTest, EndingALeaseCutsItsHostOffInTheMiddleOfAWrite) {
  const base::Descriptor ending = rig.grant();
  const RawHost host(rail, rig.names_of(ending));
  host.queue.send(capsule(on_blocks(io::write, 0, 1)));
  Bytes ready = host.queue.receive();
  rig.server->revoke(ending.token);
  host.queue.send(framed(pdu::Transfer{{Type::host_data}, 0, view<pdu::Transfer>(ready).tag, 0, 512}, block));
  EXPECT_THAT(host.queue.receive(), testing::IsEmpty());
  EXPECT_THAT(host.admin.receive(), testing::IsEmpty());
  EXPECT_EQ(RawQueue(rail).connect(rig.names_of(ending), 0).code(), Code::invalid_parameter);
}

TEST_F(NvmeTargetTest, AHostThatDiesWhileItSendsTearsNoBlock) {
  const RawHost host(rail, rig.names());
  for (const std::size_t size : {4_KiB, 128_KiB}) {
    const RawHost dying(rail, rig.names());
    const auto length = static_cast<std::uint32_t>(size);
    dying.queue.send(capsule(on_blocks(io::write, 0, length / 512)));
    Bytes ready = dying.queue.receive();
    Bytes data = framed(pdu::Transfer{{Type::host_data}, 0, view<pdu::Transfer>(ready).tag, 0, length},
                        noise(size, 1));
    data.resize(data.size() - 100);
    dying.queue.send(data);
    dying.queue.hang_up();
    EXPECT_THAT(dying.queue.receive(), testing::IsEmpty());
    Bytes expected = noise(size - 512, 1);
    expected.resize(TargetRig::size);
    EXPECT_TRUE(same_bytes(rig.contents(), expected));
  }
  EXPECT_EQ(host.queue.run(on_blocks(io::write_zeroes, 0, 256)).code(), Code::success);
}

TEST_F(NvmeTargetTest, AMalformedPduEndsOnlyItsConnection) {
  const auto changed = [](Bytes unit, const std::function<void(pdu::Header&)>& change) {
    change(view<pdu::Header>(unit));
    return unit;
  };
  const Bytes write = capsule(on_blocks(io::write, 0, 1), block);
  const Bytes asking = capsule(on_blocks(io::write, 0, 1));
  const auto data = [&](std::uint16_t tag, std::uint32_t offset, std::uint32_t size) {
    return framed(pdu::Transfer{{Type::host_data}, 0, tag, offset, size}, noise(size, 1));
  };
  Bytes flood;
  for (int count = 0; count < 9; ++count) flood = nvme::chap::join({flood, asking});

  using H = pdu::Header&;
  const std::vector<std::tuple<bool, Bytes, Objection>> faults{
      {false, changed(write, [](H h) { h.type = Type::target_data; }), Objection::invalid_field},
      {false, changed(write, [](H h) { h.header_bytes = 8; }), Objection::invalid_field},
      {false, changed(write, [](H h) { h.data_offset = 8; }), Objection::invalid_field},
      {false, changed(write, [](H h) { h.total_bytes = 0; }), Objection::invalid_field},
      {false, changed(write, [](H h) { h.total_bytes -= 4; }), Objection::invalid_field},
      {false, changed(write, [](H h) { h.total_bytes = UINT32_MAX; }), Objection::too_much_data},
      {false, capsule(on_blocks(io::read, 0, 1), block), Objection::invalid_field},
      {false, framed(pdu::Greeting{{Type::request}}), Objection::out_of_sequence},
      {false, flood, Objection::out_of_sequence},
      {false, data(0, 0, 512), Objection::out_of_sequence},
      {true, data(60'000, 0, 512), Objection::out_of_sequence},
      {true, data(0, 0, 1024), Objection::out_of_range},
      {true, data(0, UINT32_MAX - 511, 512), Objection::out_of_range},
  };
  const RawHost bystander(rail, rig.names());
  for (int number = 0; const auto& [asked, bytes, objection] : faults) {
    const RawHost host(rail, rig.names());
    if (asked) {
      host.queue.send(asking);
      host.queue.receive();
    }
    host.queue.send(bytes);
    EXPECT_EQ(host.queue.objection(), objection) << number++;
    EXPECT_EQ(bystander.queue.run(on_blocks(io::read, 0, 1)).code(), Code::success);
  }
  const RawQueue rude(rail, false);
  rude.send(write);
  EXPECT_EQ(rude.objection(), Objection::out_of_sequence);
}

TEST_F(NvmeTargetTest, OutlivesRandomDamageToItsCommands) {
  const base::Namespace reader = rig.names_of(rig.grant(base::Rights::read));
  const std::array commands{
      capsule(on_blocks(io::write, 0, 1), block), capsule(on_blocks(io::read, 0, 8)),
      capsule({.opcode = nvme::admin::identify, .data = {.length = 4096, .type = DataBlock::by_transport}}),
      capsule({.opcode = nvme::admin::get_log,
               .data = {.length = 4, .type = DataBlock::by_transport},
               .dword10 = 2}),
      capsule({.opcode = nvme::fabrics::opcode, .space = nvme::fabrics::get_property})};
  std::mt19937_64 random(1);
  for (int round = 0; round < 300; ++round) {
    const RawHost host(rail, reader);
    for (const RawQueue* queue : {&host.queue, &host.admin}) {
      for (Bytes damaged : commands) {
        for (int count = 0; count < 2; ++count)
          damaged[(random() % 20 == 0 ? 0 : 8) + random() % 64] = static_cast<std::byte>(random());
        queue->send(damaged);
      }
    }
  }
}

}  // namespace
}  // namespace weft::test
