#include "transports/courier/carrier.hpp"

#include <algorithm>

namespace weft::courier {

Carrier::Carrier(Way its_way, std::size_t its_frame_bytes)
    : way(its_way),
      frame_bytes(its_frame_bytes),
      memory_(mapped::Mapping::anonymous(2 * frames_each_way * frame_bytes)) {
  for (std::size_t index = frames_each_way; index != 0; --index) idle_.push_back(index - 1);
}

void Carrier::on_sent(std::size_t index, bool succeeded) noexcept {
  idle_.push_back(index);
  if (Route* route = std::exchange(users_[index], nullptr)) {
    --route->frames_;
    route->failed_ |= !succeeded;
  }
}

void Carrier::on_fetched(const Fetch& fetch, bool succeeded, Listener& listener) {
  Operation* const sink = fetch.sink;
  fetches_.erase(std::ranges::find_if(fetches_, [&](const Fetch& other) { return &other == &fetch; }));
  if (sink != nullptr) listener.on_fetched(*sink, succeeded);
}

Route::~Route() {
  if (filling_ != none) carrier_.on_sent(filling_, true);
  std::ranges::replace(carrier_.users_, this, nullptr);
  for (Fetch& fetch : carrier_.fetches_) {
    if (fetch.route != this) continue;
    fetch.sink = nullptr;
    fetch.route = nullptr;
  }
}

bool Route::is_fetching() const noexcept {
  return std::ranges::find(carrier_.fetches_, this, &Fetch::route) != carrier_.fetches_.end();
}

std::byte* Route::frame() noexcept {
  if (filling_ == none) {
    if (frames_ == max_frames || carrier_.idle_.empty()) return nullptr;
    filling_ = carrier_.idle_.back();
    carrier_.idle_.pop_back();
    carrier_.users_[filling_] = this;
    ++frames_;
  }
  return carrier_.frame(filling_).data();
}

Attempt Route::send(std::size_t size_bytes) noexcept {
  const Attempt attempt = failed_ ? Attempt::failed : post(filling_, size_bytes);
  if (attempt == Attempt::taken) filling_ = none;
  failed_ |= attempt == Attempt::failed;
  return attempt;
}

Attempt Route::fetch(Operation& sink) {
  Fetch& fetch = carrier_.fetches_.emplace_back(Fetch{.sink = &sink, .route = this});
  const Attempt attempt = post(fetch, {sink.buffer.data(), sink.limit}, sink.offer);
  if (attempt != Attempt::taken) carrier_.fetches_.pop_back();
  return attempt;
}

}  // namespace weft::courier
