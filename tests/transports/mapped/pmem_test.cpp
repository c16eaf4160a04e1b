#include "transports/mapped/pmem.hpp"

#include <fcntl.h>

#include <thread>

#include "base/fd.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/files.hpp"

namespace weft::test {
namespace {

constexpr std::size_t size_bytes = 2 << 20;

base::Fd file_of(const TemporaryDirectory& folder, char fill) {
  return base::Fd(::open(folder.write(std::string(1, fill), std::string(size_bytes, fill)).c_str(), O_RDWR));
}

TEST(PmemMapping, NeverTakesThePlaceOfAnotherThreadsMapping) {
  const TemporaryDirectory folder;
  std::vector<std::jthread> threads;
  for (const char fill : {'a', 'b', 'c', 'd'}) {
    threads.emplace_back([fill, file = file_of(folder, fill)] {
      for (int round = 0; round < 3000; ++round) {
        const mapped::PmemMapping mapping(file.get(), 0, size_bytes, true);
        ASSERT_EQ(mapping.bytes().front(), static_cast<std::byte>(fill));
      }
    });
  }
}

TEST(PmemMapping, RefusesAFileThatIsTooShort) {
  const TemporaryDirectory folder;
  const base::Fd file = file_of(folder, 'a');
  EXPECT_THROW(mapped::PmemMapping(file.get(), size_bytes / 2, size_bytes, true), Error);
}

}  // namespace
}  // namespace weft::test
