#include "tools/weft/staging.hpp"

#include <fcntl.h>

#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "tools/weft/files.hpp"
#include "tools/weft/report.hpp"

namespace weft::cli {
namespace {

namespace fs = std::filesystem;

/// Of a file with no offset that follows another.
constexpr std::uint64_t alignment_bytes = 1_MiB;

fs::path place_in(const std::string& mount, const Stage& stage) {
  return mount / (fs::absolute(stage.file) / "").lexically_normal().parent_path().filename();
}

/// A file that is replaced stays whole until its successor is.
void copy_tree(const fs::path& from, const fs::path& to, const std::function<void()>& before_piece,
               bool top = true) {
  const fs::file_status status = top ? fs::status(from) : fs::symlink_status(from);
  if (fs::is_directory(status)) {
    fs::create_directory(to);
    for (const fs::directory_entry& entry : fs::directory_iterator(from))
      copy_tree(entry, to / entry.path().filename(), before_piece, false);
    return;
  }
  // The copy would otherwise be written wherever the link leads.
  if (!top && (fs::is_symlink(status) || fs::is_symlink(to))) fs::remove(to);
  if (fs::is_symlink(status)) return fs::copy_symlink(from, to);
  if (!top && !fs::is_regular_file(status)) return;
  InputFile input(fs::absolute(from), UINT64_MAX);
  OutputFile output(fs::absolute(to));
  std::vector<std::byte> buffer(std::min(input.size_bytes(), 4_MiB));
  for (std::uint64_t left = input.size_bytes(); left != 0;) {
    before_piece();
    const std::span piece(buffer.data(), std::min<std::uint64_t>(left, buffer.size()));
    input.read(piece);
    output.write(piece);
    left -= piece.size();
  }
  output.commit();
  if (fs::is_regular_file(status) && fs::is_regular_file(to))
    fs::permissions(to, status.permissions() & fs::perms::all);
}

/// As `cp --backup=numbered` names it.
void keep_copy(const std::string& file) {
  if (file == "-" || !fs::is_regular_file(file)) return;
  const fs::path real = fs::canonical(file);
  for (unsigned number = 1;; ++number) {
    const std::string copy = fmt::format("{}.~{}~", real.native(), number);
    if (fs::exists(fs::symlink_status(copy))) continue;
    if (::link(real.c_str(), copy.c_str()) != 0) fs::copy_file(real, copy);
    return tell(fmt::format("the job has failed, so the earlier {} is kept as {}", file, copy));
  }
}

/// A file system's errors become weft's.
template <class Work>
void staging(const char* way, const Stage& stage, const Work& work) try {
  work();
} catch (const Error& error) {
  base::fail(base::code_of(error), "cannot stage {} {}: {}", way, stage.file, error.what());
} catch (const fs::filesystem_error& error) {
  base::fail(Errc::system, "cannot stage {} {}: {}: {}", way, stage.file, error.path1().native(),
             error.code().message());
}

}  // namespace

Stage Stage::parse(const std::string& text) {
  const std::size_t at = text.rfind('@');
  const std::string range = at == std::string::npos ? "" : text.substr(at + 1);
  const std::size_t plus = range.find('+');
  Stage stage{text};
  try {
    stage = {text.substr(0, at), base::parse_size(range.substr(0, plus))};
  } catch (const Error&) {
    // The `@` is part of the name.
  }
  if (stage.offset && plus != std::string::npos) stage.size_bytes = base::parse_size(range.substr(plus + 1));
  if (stage.file.empty()) base::fail(Errc::invalid_argument, "name a file");
  return stage;
}

void check_stages(const JobOptions& options) {
  const std::uint64_t room = options.scratch_bytes.value_or(0);
  for (const std::vector<Stage>* stages : {&options.inputs, &options.outputs}) {
    std::set<fs::path> places;
    for (const Stage& stage : *stages) {
      if (options.mount && (stage.offset || stage.file == "-"))
        base::fail(Errc::invalid_argument, "with --mount, {} must be a plain file or directory",
                   base::cited(stage.file));
      if (options.mount && !places.insert(place_in(*options.mount, stage)).second)
        base::fail(Errc::invalid_argument, "two files would be {}; rename one",
                   place_in(*options.mount, stage).native());
      if (stage.offset > room || stage.size_bytes > room - stage.offset.value_or(0))
        base::fail(Errc::out_of_range, "the range of {} lies beyond the scratch of {}", stage.file,
                   base::format_size(room));
    }
  }
  for (const Stage& stage : options.inputs) {
    if (stage.file != "-" && ::access(stage.file.c_str(), R_OK) != 0)
      base::fail_system("stage in " + stage.file);
  }
}

void stage_in(const Context& context, const JobOptions& options, const std::string& scratch,
              const std::function<void()>& before_piece) {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> taken;
  for (const Stage& stage : options.inputs) {
    staging("in", stage, [&] {
      if (options.mount) return copy_tree(stage.file, place_in(*options.mount, stage), before_piece);
      const std::uint64_t begin =
          stage.offset.value_or(taken.empty() ? 0 : base::round_up(taken.back().second, alignment_bytes));
      std::error_code unknown;
      if (const std::uint64_t size_bytes = stage.size_bytes.value_or(fs::file_size(stage.file, unknown));
          !unknown && begin + size_bytes > options.scratch_bytes) {
        base::fail(Errc::out_of_range, "its {} bytes do not fit from offset {}; ask for more --scratch",
                   size_bytes, begin);
      }
      const std::uint64_t end =
          begin + put(context, {scratch, stage.file, begin, stage.size_bytes, before_piece});
      for (const auto& [first, last] : taken) {
        if (begin < last && first < end)
          base::fail(Errc::invalid_argument,
                     "it overlaps an earlier file, which ends at {}; give it another offset", last);
      }
      taken.emplace_back(begin, end);
    });
  }
}

void stage_out(const Context& context, const JobOptions& options, const std::string& scratch, bool failed,
               const std::function<void()>& before_piece) {
  std::string failures;
  Errc code = Errc::system;
  for (const Stage& stage : options.outputs) {
    try {
      staging("out", stage, [&] {
        if (options.mount) return copy_tree(place_in(*options.mount, stage), stage.file, before_piece);
        if (failed) keep_copy(stage.file);
        get(context, {scratch, stage.file, stage.offset.value_or(0), stage.size_bytes, before_piece});
      });
    } catch (const Error& error) {
      if (error.code() == Errc::not_found) code = Errc::not_found;
      failures += fmt::format("{}{}", failures.empty() ? "" : ", and ", error.what());
    }
  }
  if (!failures.empty()) throw Error(code, failures);
}

}  // namespace weft::cli
