// Waiting for several answers on a loop's thread.
#pragma once

#include <functional>
#include <memory>

namespace weft::control {

/// `done` runs once `await` and each task that `hold` gave have been called, once each.
class Countdown {
 public:
  explicit Countdown(std::function<void()> done)
      : state_(std::make_shared<State>(State{std::move(done)})), own_(hold()) {}

  void await() const { own_(); }

  std::function<void()> hold() const {
    ++state_->left;
    return [state = state_] {
      if (--state->left == 0) state->done();
    };
  }

 private:
  struct State {
    std::function<void()> done;
    std::size_t left = 0;
  };

  std::shared_ptr<State> state_;
  std::function<void()> own_;
};

}  // namespace weft::control
