// The job of working on a region of one's own, against its model.
#include <algorithm>
#include <deque>

#include "tests/soak/deed.hpp"

namespace weft::soak {
namespace {

class Holder final : public Job {
 public:
  Holder(Worker& worker, std::function<Request()> next, std::uint64_t rounds)
      : worker_(worker), next_(std::move(next)), rounds_(rounds) {}

  bool step() override {
    if (!region_ && !obtain()) return false;
    if (!settled_ && !settle()) return false;
    if (!(worker_.one_in(16) && region_->persistent() ? persist_all() : work())) return false;
    if (++round_ < rounds_) return round_ % 64 != 0 || settle();
    if (!settle()) return false;
    drop();
    return true;
  }

  bool finish() override { return !model_ || ((region_ || obtain()) && settle()); }

 private:
  bool is_kept() const { return rounds_ == for_ever && (request_.persistent || request_.block); }

  // No name is used twice, since a request that was given up may still reach the service.
  std::string name_in_life(std::uint64_t life) const {
    return std::to_string(worker_.client) + '-' + std::to_string(worker_.index) + '-' + std::to_string(life) +
           '-' + std::to_string(worker_.shift());
  }

  bool obtain() {
    marks_ = worker_.marks();
    if (!model_) request_ = next_();
    if (!worker_.attempt([&] { region_ = model_ ? worker_.runtime.attach(request_.name) : acquire(); }))
      return false;
    if (!model_) {
      model_.emplace(request_.size, region_->persistent());
      persisted_ = marks_;
      round_ = 0;
    }
    settled_ = false;
    worker_.count(*region_, lease);
    return true;
  }

  Region acquire() {
    const std::uint64_t life = worker_.board.client[worker_.client].life;
    if (request_.copies > 1)
      request_.name =
          std::string(mirror_prefix) + name_in_life(life) + '-' + std::to_string(worker_.random());
    if (!is_kept()) return worker_.runtime.acquire(request_);
    request_.name = name_in_life(life);
    request_.lifetime = Lifetime::kept;
    try {
      if (life != 0) worker_.runtime.release(name_in_life(life - 1));
    } catch (const Error& error) {
      if (error.code() != Errc::not_found) throw;
    }
    return worker_.acquire_or_attach(request_);
  }

  /// One blocking call, or many operations at once, each in a lane of its own.
  bool work() {
    const std::uint64_t count =
        worker_.one_in(2) ? 1 : 1 + worker_.size_up_to(std::min(32UL, request_.size / 1_KiB));
    const std::uint64_t lane_size = request_.size / count / 8 * 8;
    deeds_.clear();
    for (std::uint64_t lane = 0; lane < count; ++lane)
      deeds_.emplace_back(worker_, *region_, model_->bytes(), Lane{lane * lane_size, lane_size});
    const std::vector<Completion> completions = count == 1 ? std::vector{deeds_[0].run()} : run_together();

    std::vector<std::error_code> errors;
    bool any_failed = false;
    for (std::size_t index = 0; index < count; ++index) {
      const std::error_code error = deeds_[index].end(completions[index], *model_);
      const bool cancelled = any_failed && (deeds_[index].operation().raw().flags & WEFT_FENCED) != 0;
      if (cancelled && (!error || completions[index].outcome() != Outcome::not_applied))
        throw Violation("an operation has run although one before its fence failed");
      any_failed = any_failed || completions[index].error();
      if (!error) check_reading(deeds_[index]);
      if (error && !(cancelled && error == Errc::cancelled)) errors.push_back(error);
    }
    return survives(errors);
  }

  std::vector<Completion> run_together() {
    for (std::uint64_t tag = 0; Deed & deed : deeds_) {
      if (worker_.one_in(12)) deed.operation().fenced();
      if (const std::error_code error = worker_.queue.prepare(deed.operation().tag(tag++)))
        throw Violation("prepare: " + error.message());
    }
    worker_.queue.submit();
    std::vector<Completion> completions(deeds_.size() + 1);
    completions.resize(worker_.queue.reap(completions, completions.size()));
    std::ranges::sort(completions, {}, &Completion::tag);
    for (std::uint64_t tag = 0; tag < std::max(completions.size(), deeds_.size()); ++tag) {
      if (completions.size() != deeds_.size() || completions[tag].tag() != tag)
        throw Violation("the operations of a batch have not ended once each");
    }
    return completions;
  }

  // A target that has lost its write cache tells only the next persist, so the whole region has to decide.
  void check_reading(const Deed& deed) {
    try {
      deed.check_reading();
    } catch (const Violation&) {
      if (!request_.block || !worker_.has_died_since(persisted_, *region_)) throw;
      settled_ = false;
    }
  }

  bool persist_all() {
    const Marks before = worker_.marks();
    if (const std::error_code error = worker_.queue.persist(*region_, 0, request_.size))
      return survives({error});
    model_->persist();
    persisted_ = before;
    worker_.count(*region_, persist);
    return true;
  }

  bool settle() {
    Bytes seen = pattern(request_.size, round_);
    if (const std::error_code error = worker_.queue.get(*region_, 0, seen)) return survives({error});
    model_->settle(seen, worker_.has_died_since(persisted_, *region_));
    for (const Deed& deed : deeds_) deed.check_left_alone();
    worker_.count(*region_, get, seen.size());
    return settled_ = true;
  }

  bool survives(const std::vector<std::error_code>& errors) {
    for (const std::error_code error : errors) worker_.judge(error, *region_, marks_, is_kept());
    if (errors.empty()) return true;
    settled_ = false;
    if (std::ranges::find(errors, make_error_code(Errc::lease_ended)) == errors.end()) return false;
    ++worker_.tally(*region_).lost;
    deeds_.clear();
    is_kept() ? region_.reset() : drop();
    return false;
  }

  void drop() {
    deeds_.clear();
    region_.reset();
    model_.reset();
  }

  Worker& worker_;
  const std::function<Request()> next_;
  const std::uint64_t rounds_;
  Request request_;
  std::optional<Region> region_;
  std::optional<Model> model_;
  std::deque<Deed> deeds_;  ///< the last ones, whose buffers weft must no longer touch
  Marks marks_;             ///< of the lease
  Marks persisted_;         ///< of the last persist
  std::uint64_t round_ = 0;
  bool settled_ = false;
};

}  // namespace

std::unique_ptr<Job> make_holder(Worker& worker, std::function<Request()> next, std::uint64_t rounds) {
  return std::make_unique<Holder>(worker, std::move(next), rounds);
}

}  // namespace weft::soak
