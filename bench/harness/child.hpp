// A process under measurement.
#pragma once

#include "base/fd.hpp"
#include "bench/harness/spawn.hpp"

namespace weft::bench {

/// Its standard input is a socket to this process, and what it prints is kept. If it fails, the call that
/// notices throws with what it said: Errc::not_found for `status_absent`.
class Child {
 public:
  /// It inherits nothing that could steer an allocator: only `environment`, and the loader's search path.
  Child(std::string name, const Words& command, Words environment, int core);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  template <class Answer, class Question>
  Answer ask(const Question& question) {
    Answer answer{};
    exchange(&question, sizeof question, &answer, sizeof answer);
    return answer;
  }

  /// Ends its input, waits until it has ended well, and returns its standard output.
  std::string finish();

 private:
  void exchange(const void* question, std::size_t question_size, void* answer, std::size_t answer_size);
  void await_socket() const;

  std::string name_;
  base::Fd socket_;
  base::Fd output_;
  base::Fd errors_;
  pid_t pid_ = 0;
};

}  // namespace weft::bench
