#include "tests/soak/board.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <system_error>

#include "base/fd.hpp"

namespace weft::soak {

Board& map_board(const std::string& file) {
  const base::Fd fd(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  void* const at =
      fd && ::ftruncate(fd.get(), sizeof(Board)) == 0
          ? ::mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd.get(), 0)
          : MAP_FAILED;
  if (at == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot map " + file);
  return *static_cast<Board*>(at);
}

}  // namespace weft::soak
