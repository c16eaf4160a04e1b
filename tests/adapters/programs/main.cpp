#include <map>
#include <string>

#include "tests/adapters/programs/scenes.hpp"

int main(int argc, char** argv) {
  using namespace weft::test;
  const std::map<std::string, void (*)()> scenes{
      {"c_family", c_family},
      {"cxx_family", cxx_family},
      {"early_and_late", early_and_late},
      {"where", where},
      {"exhaust", exhaust},
      {"free_twice", free_twice},
      {"free_foreign", free_foreign},
      {"threads_and_forks", threads_and_forks},
      {"fork_parts", fork_parts},
      {"spawn_copies_nothing", spawn_copies_nothing},
      {"hold", hold},
      {"daemonise", daemonise},
  };
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  REQUIRE(argc == 2 && scenes.contains(argv[1]));
  scenes.find(argv[1])->second();
}
