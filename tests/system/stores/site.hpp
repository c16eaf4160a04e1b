// A fabric with one pool of some medium, and a client of it.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>

#include "tests/support/checks.hpp"
#include "tests/support/fabric.hpp"

namespace weft::test {

using testing::HasSubstr;

inline Runtime client_of(const Fabric& fabric, std::optional<Path> path = {}) {
  return Runtime::open({.service = fabric.url(),
                        .ca_file = fabric.ca_file(),
                        .token = fabric.token(),
                        .transport = path,
                        .timeout = patience});
}

inline std::string pool_table(const std::string& name, const std::string& keys) {
  return "[[pool]]\nname = '" + name + "'\n" + keys + "\n";
}

inline std::string zeroed_file(const TemporaryDirectory& folder, std::string_view name, std::uint64_t size) {
  std::string path = folder.write(name, "");
  std::filesystem::resize_file(path, size);
  return path;
}

/// Why an agent with these pools does not start.
inline std::string refusal_of(const Fabric& fabric, const std::string& pools) {
  const TemporaryDirectory folder;
  const Result result =
      run({{program("weftd"), "--join", fabric.url(), "--config", folder.write("weft.toml", pools)},
           fabric.environment()});
  EXPECT_EQ(result.status, 1);
  return result.err;
}

inline void write_kept(const Runtime& runtime, const std::string& name, std::span<const std::byte> bytes) {
  const Region region = runtime.acquire({.size = bytes.size(), .persistent = true, .name = name});
  Queue queue = runtime.queue();
  EXPECT_OK(queue.put(region, 0, bytes));
  EXPECT_OK(queue.persist(region, 0, bytes.size()));
}

inline Bytes read_all(const Runtime& runtime, const Region& region) {
  Bytes bytes(region.size());
  EXPECT_OK(runtime.queue().get(region, 0, bytes));
  return bytes;
}

inline Bytes read_kept(const Runtime& runtime, const std::string& name) {
  return read_all(runtime, runtime.attach(name, {.read_only = true}));
}

/// Has 16 MiB in a directory or on a device, by its parameter.
class StoreTest : public testing::TestWithParam<std::string> {
 protected:
  std::string pool(const std::string& name = "store") const {
    return pool_table(name, "persistent = true\n" + keys_);
  }
  Daemon& start(Fabric& on) const { return on.add_agent({.memory = "", .config = pool()}); }

  TemporaryDirectory folder;
  Fabric fabric;

 private:
  std::string keys_ = GetParam() == "device"
                          ? "trusted = ['admin']\ndevice = '" + zeroed_file(folder, "device", 18_MiB) + "'"
                          : "size = '16M'\ndirectory = '" + folder / "regions" + "'";
};

inline auto media() { return testing::Values("directory", "device"); }
inline std::string medium_name(const testing::TestParamInfo<std::string>& info) { return info.param; }

}  // namespace weft::test
