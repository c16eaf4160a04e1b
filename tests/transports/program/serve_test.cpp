#include "transports/program/serve.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <random>

#include "tests/transports/program/request.hpp"
#include "transports/mapped/mapping.hpp"

namespace weft::program {
namespace {

using test::RawRequest;

// One page between two that kill the test if they are touched.
class Serve : public testing::Test {
 protected:
  static constexpr std::size_t page = 4096;

  Serve() {
    mprotect(mapping.data(), page, PROT_NONE);
    mprotect(mapping.data() + 2 * page, page, PROT_NONE);
    hold(true);
  }

  std::span<std::byte> region() const { return mapping.bytes().subspan(page, page); }
  void hold(bool writable) { holdings[RawRequest::region] = {region().data(), {page, writable}}; }

  std::span<const std::byte> serve(const std::vector<std::byte>& request) {
    return std::span(reply).first(workbench->serve(request, holdings, reply));
  }
  int status_of(const RawRequest& request) { return test::first_answer(serve(request.bytes())).status; }

  mapped::Mapping mapping = mapped::Mapping::anonymous(3 * page);
  Holdings holdings;
  std::unique_ptr<Workbench> workbench = std::make_unique<Workbench>();
  std::vector<std::byte> reply = std::vector<std::byte>(wire::frame_bytes);
};

constexpr Step forever{.code = Code::again, .result = 1, .c = 0};

TEST_F(Serve, ALoopWithoutEndRunsOutOfFuel) {
  EXPECT_EQ(status_of(RawRequest().chain({forever})), WEFT_ERROR_LIMIT_EXCEEDED);
}

TEST_F(Serve, TheChainsOfOneRequestShareItsFuel) {
  serve(RawRequest().chain({forever}).chain({{.code = Code::store, .type = 1, .b = 7}}).bytes());
  EXPECT_EQ(region()[0], std::byte{0});
}

TEST_F(Serve, StepsThatCouldLeaveTheirRoomAreRefused) {
  const std::vector<Step> unsafe{
      {.code = Code::load, .type = 3},
      {.code = Code::load, .type = 8, .result = 4},
      {.code = Code::load, .op = 2, .type = 8},
      {.code = Code::compute, .value_b = 200},
      {.code = Code::atomic, .op = WEFT_ATOMIC_XOR, .type = WEFT_F64},
      {.code = Code::jump_if, .c = 0},
      {.code = Code::skip_unless, .c = 2},
      {.code = Code::again, .c = 1},
      {.code = Code::get, .b = 17, .c = 0},
      {.code = Code::put, .b = 8, .c = UINT64_MAX - 3},
      {.code = static_cast<Code>(99)},
  };
  for (const Step& step : unsafe) {
    EXPECT_EQ(status_of(RawRequest().chain({step}, 16)), WEFT_ERROR_MALFORMED) << &step - unsafe.data();
  }
}

TEST_F(Serve, AnImageNeverShowsWhatAnEarlierChainRead) {
  std::fill(region().begin(), region().end(), std::byte{0x5e});
  ASSERT_THAT(serve(RawRequest().chain({{.code = Code::get, .b = 64}}, 64).bytes()).last(64),
              testing::Each(std::byte{0x5e}));
  EXPECT_THAT(serve(RawRequest().chain({{}}, 64).bytes()).last(64), testing::Each(std::byte{0}));
}

TEST_F(Serve, RepliesThatWouldNotFitAreRefused) {
  RawRequest request;
  for (int i = 0; i < 5; ++i) request.contiguous(false, 0, page);
  const auto answered = serve(request.bytes());
  wire::Answer last{};
  wire::Reader(answered.last(sizeof last)).read(&last);
  EXPECT_EQ(answered.size(), sizeof(wire::Header) + 3 * page + 4 * sizeof last);
  EXPECT_EQ(last.status, WEFT_ERROR_MALFORMED);
}

TEST_F(Serve, AnotherVersionRunsNothing) {
  std::vector<std::byte> request = RawRequest().contiguous(true, 0, 8).bytes();
  request[0] = std::byte{2};
  EXPECT_EQ(serve(request).size(), sizeof(wire::Header));
  EXPECT_EQ(region()[0], std::byte{0});
}

TEST_F(Serve, ARegionThatIsNotHeldHasEnded) {
  holdings.clear();
  EXPECT_EQ(status_of(RawRequest().contiguous(false, 0, 8)), WEFT_ERROR_LEASE_ENDED);
  EXPECT_EQ(status_of(RawRequest().atomic(0, WEFT_ATOMIC_ADD)), WEFT_ERROR_LEASE_ENDED);
  EXPECT_EQ(status_of(RawRequest().chain({{}})), WEFT_ERROR_LEASE_ENDED);
}

TEST_F(Serve, DamagedRequestsStayInsideTheRegionAndWriteNothingWithoutTheRight) {
  const std::vector<Step> steps{{.code = Code::compute, .result = 1, .b = 3},
                                {.code = Code::load, .type = 8, .result = 2, .value_a = 2},
                                {.code = Code::put, .value_a = 2, .a = page - 16, .b = 16},
                                {.code = Code::get, .a = page - 16, .b = 16, .c = 16},
                                {.code = Code::atomic, .op = WEFT_ATOMIC_ADD, .result = 3, .a = page - 8},
                                {.code = Code::again, .result = 1, .c = 1}};
  const std::array seeds{RawRequest().contiguous(true, page - 8, 8).contiguous(false, 0, 64).bytes(),
                         RawRequest().strided(true, 56, 512, 8, {64, 64}).atomic(8, WEFT_ATOMIC_MAX).bytes(),
                         RawRequest().piece(true, 8, 8, {page - 16, 8}).piece(false, 0, 8, {0, 8}).bytes(),
                         RawRequest().chain(steps, 32).bytes()};
  std::mt19937_64 random(2026);
  std::array<int, 2> outcomes{};
  for (const bool writable : {true, false}) {
    hold(writable);
    mprotect(region().data(), page, writable ? PROT_READ | PROT_WRITE : PROT_READ);
    for (int round = 0; round < 40'000; ++round) {
      std::vector<std::byte> request = seeds.at(random() % seeds.size());
      for (auto damage = random() % 4; damage-- != 0;) {
        const std::size_t at = 2 + random() % (std::min<std::size_t>(request.size(), 256) - 2);
        const std::size_t run = random() % 8 == 0 ? std::min<std::size_t>(8, request.size() - at) : 1;
        std::fill_n(&request[at], run, static_cast<std::byte>(run == 1 ? random() : 0xff));
      }
      if (random() % 8 == 0) request.resize(sizeof(wire::Header) + random() % (request.size() - 15));
      ++outcomes.at(test::first_answer(serve(request)).status == WEFT_OK);
    }
  }
  EXPECT_THAT(outcomes, testing::Each(testing::Gt(10'000)))
      << "the damage should be neither harmless nor always fatal";
}

}  // namespace
}  // namespace weft::program
