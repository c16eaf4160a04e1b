#include "bench/heaps/runners.hpp"

#include <sstream>

#include "base/error.hpp"
#include "bench/harness/child.hpp"
#include "bench/harness/patience.hpp"
#include "bench/harness/statistics.hpp"

namespace weft::bench::heaps {
namespace {

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Child start_on(const Allocator& allocator, const Words& command, const Words& environment, Cores cores) {
  return {fmt::format("{} ({})", allocator.name, method_of(allocator)), joined(allocator.launcher, command),
          joined(joined(allocator.environment, allocator.tuning), environment), cores.client};
}

Child start_idle_worker(const Allocator& allocator, Cores cores) {
  return start_on(allocator, {sibling_program("weft-bench-worker")}, {}, cores);
}

Setup setup_of(const Allocator& allocator, const Workload& workload, bool write_every_page, Cores cores) {
  Setup setup{.interface = allocator.interface,
              .workload = workload,
              .second_core = cores.servers,
              .write_every_page = write_every_page ? 1U : 0U};
  allocator.library.copy(setup.library.data(), setup.library.size() - 1);
  return setup;
}

class Worker final : public Runner {
 public:
  Worker(const Allocator& allocator, const Workload& workload, std::uint64_t operations, Cores cores)
      : child_(start_idle_worker(allocator, cores)),
        greeting_(child_.ask<Greeting>(setup_of(allocator, workload, false, cores))),
        method_(method_of(allocator)),
        batch_(std::max<std::uint64_t>(operations / samples_per_turn, 1)) {}

  void take_turn() override {
    const Lap lap = child_.ask<Lap>(Order{batch_});
    const auto each = [&](std::uint64_t ns) { return static_cast<double>(ns) / static_cast<double>(batch_); };
    std::vector<double> samples(samples_per_turn);
    std::transform(lap.samples_ns.begin(), lap.samples_ns.end(), samples.begin(), each);
    // The mean, because a median of samples would excuse an allocator its rare slow paths.
    tally_.add(each(lap.elapsed_ns) / samples_per_turn, samples);
    checks_ += lap.marks_checked;
  }

  Timing timing() const override {
    return tally_.timing(greeting_.allocator.data(), method_, batch_, checks_);
  }
  std::uint64_t peak_bytes() const override { return greeting_.peak_bytes; }

 private:
  Child child_;
  Greeting greeting_;
  std::string method_;
  std::uint64_t batch_;
  std::size_t checks_ = 0;
  Tally tally_;
};

// Builds, serialises, parses and indexes records, of which a window stays alive. The first line is the
// result. The second is what only the process itself can say: a parent's ru_maxrss for it would include the
// programs that came before the exec.
constexpr const char* python_script = R"(
import collections, json, zlib
digest, window = 0, collections.deque(maxlen=8)
for lap in range(24):
    records = [{"id": lap * 10000 + i, "name": "item-%d" % i * (1 + i % 9),
                "tags": [str(i * j) for j in range(i % 12)]} for i in range(2000)]
    text = json.dumps(records)
    index = {}
    for record in json.loads(text):
        for tag in record["tags"]:
            index.setdefault(tag, []).append((record["id"], record["name"].upper()))
    window.append((records, index))
    digest = zlib.crc32((text + " ".join(index)).encode(), digest)
print(digest, sum(len(index) for _, index in window))
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], end=" ")
try:
    print(open("/proc/self/schedstat").read().split()[1])
except OSError:
    print(0)
)";

class Python final : public Runner {
 public:
  Python(Allocator allocator, std::string carrier, std::string& expected_output, Cores cores)
      : allocator_(std::move(allocator)),
        carrier_(std::move(carrier)),
        expected_output_(&expected_output),
        cores_(cores) {}

  void take_turn() override {
    Child child = start_on(allocator_, {python, "-S", "-B", "-c", python_script},
                           {"PYTHONMALLOC=malloc", "PYTHONHASHSEED=0"}, cores_);
    const auto start = Clock::now();
    std::istringstream printed(child.finish());
    const double elapsed_ns = std::chrono::duration<double, std::nano>(Clock::now() - start).count();

    std::string output;
    double peak_kibibytes = 0;
    double waited_ns = 0;
    std::getline(printed, output) >> peak_kibibytes >> waited_ns;
    if (expected_output_->empty()) *expected_output_ = output;
    if (!printed || output != *expected_output_) {
      base::fail(Errc::malformed, "Python printed '{}' on {}, and '{}' before", output, allocator_.name,
                 *expected_output_);
    }
    tally_.add(elapsed_ns - waited_ns, {elapsed_ns});
    peaks_.push_back(1024 * peak_kibibytes);
  }

  Timing timing() const override { return tally_.timing(carrier_, method_of(allocator_), 1, peaks_.size()); }
  std::uint64_t peak_bytes() const override {
    return static_cast<std::uint64_t>(Distribution(peaks_).median());
  }

 private:
  Allocator allocator_;
  std::string carrier_;
  std::string* expected_output_;
  Cores cores_;
  Tally tally_;
  std::vector<double> peaks_;
};

}  // namespace

std::unique_ptr<Runner> start_worker(const Allocator& allocator, const Workload& workload,
                                     std::uint64_t operations, Cores cores) {
  return std::make_unique<Worker>(allocator, workload, operations, cores);
}

Greeting weigh(const Allocator& allocator, const Workload& workload, bool write_every_page, Cores cores) {
  Child child = start_idle_worker(allocator, cores);
  const auto greeting = child.ask<Greeting>(setup_of(allocator, workload, write_every_page, cores));
  child.finish();
  return greeting;
}

std::unique_ptr<Runner> start_python(const Allocator& allocator, const std::string& carrier,
                                     std::string& expected_output, Cores cores) {
  return std::make_unique<Python>(allocator, carrier, expected_output, cores);
}

}  // namespace weft::bench::heaps
