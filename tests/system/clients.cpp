#include "tests/system/clients.hpp"

#include <filesystem>

namespace weft::test {
namespace {

// Also on a host that has something better.
class OnTcp : public testing::Environment {
  void SetUp() override { provider_.emplace(test::Environment{{"WEFT_FABRIC_PROVIDER", "tcp"}}); }
  void TearDown() override { provider_.reset(); }

  std::optional<ScopedEnvironment> provider_;
};
const testing::Environment* const on_tcp = testing::AddGlobalTestEnvironment(new OnTcp);

}  // namespace

std::vector<Path> remote_paths() {
  std::error_code none;
  if (std::filesystem::is_empty("/sys/class/infiniband", none) || none) return {Path::fabric};
  return {Path::fabric, Path::verbs};
}

std::vector<Path> all_paths() {
  std::vector<Path> paths = remote_paths();
  paths.insert(paths.begin(), Path::mapped);
  return paths;
}

std::string path_name(const testing::TestParamInfo<Path>& info) {
  return info.param == Path::mapped ? "mapped" : info.param == Path::verbs ? "verbs" : "tcp";
}

Runtime open_client(const Fabric& fabric, Path path) {
  return Runtime::open({.service = fabric.url(),
                        .ca_file = fabric.ca_file(),
                        .token = fabric.token(),
                        .transport = path,
                        .timeout = patience});
}

Region acquire_when_free(const Runtime& runtime, const Request& request) {
  std::optional<Region> region;
  const bool answered =
      eventually([&] { return error_of([&] { region = runtime.acquire(request); }) != Errc::pool_full; });
  return answered && region ? std::move(*region) : runtime.acquire(request);
}

std::optional<Event> await_event(const Runtime& runtime, Event::Kind kind) {
  while (std::optional<Event> event = runtime.next_event(patience)) {
    if (event->kind == kind) return event;
  }
  return std::nullopt;
}

Bytes contents(Queue& queue, const Region& region) {
  Bytes bytes = noise(region.size(), 0);
  EXPECT_OK(queue.get(region, 0, bytes));
  return bytes;
}

std::error_code flood(const Runtime& runtime, const Region& region) {
  const Bytes bytes = noise(region.size(), 77);
  const Layout column = Layout::strided(8, {{region.size() / 64, 64}});
  Chain chain;
  chain.put(0, std::span(bytes).first(1_MiB));
  chain.repeat(10'000, [&] { chain.fetch_add(8, 1); });
  Queue queue = runtime.queue();
  for (bool first = true;; first = false) {
    EXPECT_OK(queue.prepare(Operation::put(region, 0, bytes)));
    EXPECT_OK(queue.prepare(Operation::put(region, 0, bytes).region_layout(column)));
    EXPECT_OK(queue.prepare(Operation::run(region, chain)));
    for (std::uint64_t at = 0; at < 100_KiB; at += 1_KiB) {
      EXPECT_OK(queue.prepare(Operation::put(region, at, std::span(bytes).first(64))));
    }
    for (const Completion& completion : finish_all(queue)) {
      if (completion.error()) return completion.error();
    }
    if (first) say("flooding");
  }
}

std::uint64_t proc_bytes(const std::string& text, const std::string& field) {
  const std::size_t at = text.find(field);
  if (at == std::string::npos) throw std::runtime_error("no field " + field);
  return std::stoull(text.substr(at + field.size())) * 1_KiB;
}

}  // namespace weft::test
