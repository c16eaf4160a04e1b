#include "control/service/foreign/envoy.hpp"

#include "base/error.hpp"
#include "control/redfish/countdown.hpp"
#include "control/service/foreign/lenient.hpp"

namespace weft::control {
namespace {

using lenient::at;
using State = Work::State;

Response with_descriptor(const Work& connection) {
  return json_response(
      {{"Oem", weft_oem("Connection", {{"Descriptor", connection.notes.at("Descriptor")}})}});
}

bool overlaps(std::uint64_t offset, std::uint64_t size, std::uint64_t other_offset,
              std::uint64_t other_size) {
  return offset < other_offset + other_size && other_offset < offset + size;
}

/// Where other chunks of the pool lie, or may.
std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges_in(const Offering& offering, const Works& works,
                                                               const std::string& except = {}) {
  auto ranges = offering.occupied;
  for (const auto& [path, work] : works.all()) {
    if (uri::parent(path) == offering.chunks() && path != except && !work.absent &&
        work.notes.contains("Offset"))
      ranges.emplace_back(work.notes.at("Offset"), work.notes.at("Footprint"));
  }
  std::sort(ranges.begin(), ranges.end());
  return ranges;
}

}  // namespace

void Envoy::consult(Call call, Done done) {
  const Reply reply = [&loop = staff_.loop, done = std::move(done)](const Response& response) {
    loop.post([=] { done({Answer::Failure::none, response.status, response.body}); });
  };
  attempt(reply, [&] {
    if (call.path.find("/Actions/Oem/") != std::string::npos)
      return check(call.path.ends_with(".Fence"), reply);
    if (call.method == "DELETE") return release(call.path, reply);
    if (call.method == "POST") {
      const Json order = parse_object(call.body);
      return call.path.ends_with("/Connections") ? connect(order, reply) : make_chunk(Fields(order), reply);
    }
    const Work* const work = staff_.works.find(call.path);
    if (work == nullptr || !work->notes.contains("Descriptor")) refuse_missing(call.path);
    reply(with_descriptor(*work));
  });
}

void Envoy::check(bool fence, const Reply& reply) {
  ask({.path = method()}, [self = self(), fence, reply](const Answer& answer) {
    if (answer.status != 200)
      return reply(refusal(503, "OperationFailed", Errc::peer_lost, reason_of(answer)));
    std::vector<std::string> chunks = self->own_chunks();
    if (fence) {
      for (const auto& [path, work] : self->staff_.works.all()) {
        if (work.source == self->source_ && work.notes.contains("Descriptor")) chunks.push_back(path);
      }
      return self->verify(std::move(chunks), reply);
    }
    Json held = Json::array();
    for (const std::string& path : chunks) {
      if (self->staff_.works.find(path)->state == State::doomed) held.push_back(uri::last_segment(path));
    }
    reply(json_response({{"SetAside", held}}));
  });
}

/// An agent that has restarted may have lost what it had.
void Envoy::verify(std::vector<std::string> paths, const Reply& reply) {
  const Source* const source = staff_.atlas.find(source_);
  while (!paths.empty() && source != nullptr) {
    const std::string path = std::move(paths.back());
    paths.pop_back();
    const Work* const work = staff_.works.find(path);
    if (work == nullptr || work->state != State::made) continue;
    const std::string holder = Atlas::theirs(*source, uri::parent(uri::parent(path)));
    return staff_.works.peer(*source).probe_in(
        holder, work->place, [self = self(), path, paths, reply](Peer::Presence presence, const Json&) {
          if (presence == Peer::Presence::absent) {
            base::log(base::LogLevel::warning, "the agent at {} has lost {}", self->origin().url, path);
            self->release(path, [](const Response&) {});
            self->staff_.works.forget(path);
          }
          self->verify(paths, reply);
        });
  }
  reply(json_response(inventory()));
}

Json Envoy::inventory() {
  Json stock = {{"Generation", ++fences_}, {"Chunks", Json::array()}, {"Connections", Json::array()}};
  const std::vector<std::string> chunks = own_chunks();
  for (const std::string& path : chunks) {
    const Json& notes = staff_.works.find(path)->notes;
    stock["Chunks"].push_back(
        {{"Id", uri::last_segment(path)}, {"Pool", notes.at("Pool")}, {"SizeBytes", notes.at("SizeBytes")}});
  }
  for (const auto& [path, work] : staff_.works.all()) {
    const std::string chunk = work.notes.value("Chunk", "");
    if (!std::binary_search(chunks.begin(), chunks.end(), chunk) || work.state == State::doomed) continue;
    if (work.notes.contains("Descriptor")) {
      stock["Connections"].push_back({{"Id", uri::last_segment(path)}, {"Chunk", uri::last_segment(chunk)}});
    } else if (const Work* const connection = staff_.works.find(work.notes.at("Connection"));
               work.state == State::made && (connection == nullptr || connection->state == State::doomed)) {
      staff_.works.doom(path);
    }
  }
  return stock;
}

std::vector<std::string> Envoy::own_chunks() const {
  std::vector<std::string> paths;
  for (const auto& [path, work] : staff_.works.all()) {
    if (work.source == source_ && work.notes.contains("Pool") && !work.absent) paths.push_back(path);
  }
  return paths;
}

void Envoy::make_chunk(const Fields& order, const Reply& reply) {
  const std::string path = order.text("@odata.id");
  const auto [pool, offering] = staff_.catalogue.pool_with(source_, uri::parent(path));
  const std::uint64_t size_bytes = order.oem().number("SizeBytes");
  const std::uint64_t footprint =
      base::MemorySource::footprint(std::max(size_bytes, offering.min_bytes), offering.granule_bytes);
  Json notes = {{"Pool", pool}, {"SizeBytes", size_bytes}, {"Footprint", footprint}};
  Json body = {{"@odata.type", "#Volume.v1_10_0.Volume"},
               {"Name", uri::last_segment(path)},
               {"CapacityBytes", footprint}};
  if (!offering.block) {
    const std::uint64_t offset = notes["Offset"] = free_offset(offering, footprint);
    body = {{"@odata.type", "#MemoryChunks.v1_6_0.MemoryChunks"},
            {"Name", uri::last_segment(path)},
            {"MemoryChunkSizeMiB", footprint >> 20},
            {"AddressRangeOffsetMiB", offset >> 20},
            {"AddressRangeType", "Volatile"},
            {"MediaLocation", "Local"},
            {"Links", {{"CXLLogicalDevices", links_to({offering.logical_device})}}}};
  }
  staff_.works.create(path, body, {.notes = notes},
                      [self = self(), path, reply](const std::exception_ptr& error, const Json& made) {
                        try {
                          if (error) std::rethrow_exception(error);
                          self->adopt_chunk(path, made);
                          reply({201});
                        } catch (const Error& failure) {
                          // With this code, the next pool is tried.
                          self->staff_.works.doom(
                              path, [reply, sentence = std::string(failure.what())](bool) {
                                reply(refusal(507, "InsufficientStorage", Errc::out_of_memory, sentence));
                              });
                        }
                      });
}

std::uint64_t Envoy::free_offset(const Offering& offering, std::uint64_t size_bytes) const {
  std::uint64_t offset = 0;
  for (const auto& [start, size] : ranges_in(offering, staff_.works)) {
    if (overlaps(offset, size_bytes, start, size))
      offset = base::MemorySource::footprint(start + size, offering.granule_bytes);
  }
  if (offset + size_bytes > offering.size_bytes)
    base::fail(Errc::out_of_memory, "{} has no gap of {} MiB; ask for less", offering.domain,
               size_bytes >> 20);
  return offset;
}

/// A guess at where a chunk is could give two holders the same bytes, so what the agent leaves open is
/// refused.
void Envoy::adopt_chunk(const std::string& path, const Json& made) {
  const Offering& offering = staff_.catalogue.pool_with(source_, uri::parent(path)).second;
  Json& notes = staff_.works.find(path)->notes;
  if (offering.block) {
    const std::uint64_t id =
        lenient::number(at(made, "/NVMeNamespaceProperties/NamespaceId"), UINT32_MAX - 1).value_or(0);
    if (id == 0)
      base::fail(Errc::malformed,
                 "the agent of {} gives its new volume no NVMeNamespaceProperties.NamespaceId",
                 offering.domain);
    for (const auto& [other, work] : staff_.works.all()) {
      if (work.state == State::made && uri::parent(other) == uri::parent(path) &&
          work.notes.value("Namespace", Json()) == id)
        base::fail(Errc::malformed, "the agent of {} gives its new volume the NamespaceId of another",
                   offering.domain);
    }
    if (lenient::number(at(made, "/CapacityBytes"), UINT64_MAX).value_or(UINT64_MAX) <
        notes.at("SizeBytes").get<std::uint64_t>())
      base::fail(Errc::malformed, "the agent of {} has made a smaller volume than was asked for",
                 offering.domain);
    notes["Namespace"] = id;
  } else {
    const std::uint64_t offset = lenient::number(at(made, "/AddressRangeOffsetMiB")).value_or(0) << 20;
    const std::uint64_t footprint = notes.at("Footprint");
    for (const auto& [start, size] : ranges_in(offering, staff_.works, path)) {
      if (overlaps(offset, footprint, start, size) && offset != notes.at("Offset"))
        base::fail(Errc::malformed,
                   "the agent of {} gives its new chunk no AddressRangeOffsetMiB that is free",
                   offering.domain);
    }
    if (lenient::number(at(made, "/MemoryChunkSizeMiB")).value_or(footprint >> 20) < footprint >> 20)
      base::fail(Errc::malformed, "the agent of {} has made a smaller chunk than was asked for",
                 offering.domain);
    notes["Offset"] = offset;
  }
  staff_.works.save(path);
}

void Envoy::connect(const Json& order, const Reply& reply) {
  const std::string path = Fields(order).text("@odata.id");
  const Vocabulary& words = Vocabulary::of(order.contains("VolumeInfo"));
  const Json& target = order.at(words.targets).front();
  const std::string chunk = Fields(target).link(words.target);
  const auto [pool, offering] = staff_.catalogue.pool_with(source_, uri::parent(chunk));
  const Work* const made = staff_.works.find(chunk);
  if (made == nullptr || made->state != State::made)
    base::fail(Errc::not_found, "the region has been released");

  std::string initiator;
  for (const std::string& name : Fields(order).oem().texts("Initiators")) {
    if (initiator.empty() && offering.initiators.contains(name)) initiator = offering.initiators.at(name);
  }
  if (initiator.empty()) {
    base::fail(Errc::no_path,
               "{} is on a fabric that has no initiator for this host; set `system` under [foreign] to what "
               "`weft tree` calls this host",
               pool);
  }
  const std::string name =
      staff_.works.prefix() + uri::last_segment(path).substr(uri::last_segment(path).rfind('-') + 1);
  const Json body = {
      {"@odata.type", "#Connection.v1_3_0.Connection"},
      {"Name", name},
      {"ConnectionType", words.connection},
      {words.targets, order.at(words.targets)},
      {"Links",
       {{"InitiatorEndpoints", links_to({initiator})}, {"TargetEndpoints", links_to({offering.endpoint})}}}};
  const base::Descriptor descriptor =
      descriptor_for(offering, *made, initiator, target.at("AccessCapabilities").size() > 1);
  const std::string zone = offering.fabric() + "/Zones/" + name;
  const Work connection{.needs = {zone, chunk},
                        .notes = {{"Chunk", chunk}, {"Descriptor", base::to_text(descriptor)}}};

  const Works::Made then_connect = [=, self = self()](const std::exception_ptr& error, const Json&) {
    const Reply tidy = [=](const Response& response) {
      if (response.status >= 400) self->staff_.works.doom(zone);
      reply(response);
    };
    attempt(tidy, [&] {
      if (error) std::rethrow_exception(error);
      if (const Work* const still = self->staff_.works.find(chunk);
          still == nullptr || still->state != State::made)
        base::fail(Errc::not_found, "the region has been released");
      self->staff_.works.create(path, body, connection, [=](const std::exception_ptr& failure, const Json&) {
        tidy(failure ? response_to(failure) : with_descriptor(connection));
      });
    });
  };
  if (staff_.atlas.members(offering.fabric() + "/Switches").empty()) return then_connect(nullptr, {});
  staff_.works.create(zone, zone_resource(name, initiator, offering.endpoint),
                      {.needs = {chunk}, .notes = {{"Chunk", chunk}, {"Connection", path}}}, then_connect);
}

base::Descriptor Envoy::descriptor_for(const Offering& offering, const Work& chunk,
                                       const std::string& initiator, bool writable) const {
  base::Copy copy{.rails = offering.rails};
  if (offering.block) {
    copy.space = {.subsystem = offering.nqn,
                  .id = chunk.notes.at("Namespace"),
                  .host = lenient::identifier(staff_.atlas.read(initiator), "NQN"),
                  .persistent = true};
    if (copy.space->host.empty())
      base::fail(Errc::no_path, "{} has no NQN among its Identifiers; give it the host's", initiator);
  } else {
    copy.device = {chunk.notes.at("Pool"), offering.serial.substr(0, 64), chunk.notes.at("Offset")};
  }
  const std::uint64_t size_bytes = chunk.notes.at("SizeBytes");
  return {1,
          size_bytes,
          writable ? base::Rights::read_write : base::Rights::read,
          base::Token::random(),
          {{0, size_bytes, {copy}}}};
}

/// Of a chunk or a connection, with all that goes with it. 202 means that not all of it is gone yet.
void Envoy::release(const std::string& path, const Reply& reply) {
  std::vector<std::string> doomed{path};
  for (const auto& [other, work] : staff_.works.all()) {
    if (work.notes.value("Chunk", "") == path || work.notes.value("Connection", "") == path)
      doomed.push_back(other);
  }
  const auto all_gone = std::make_shared<bool>(true);
  const Countdown countdown([=] { reply({*all_gone ? 204 : 202}); });
  for (const std::string& one : doomed) {
    staff_.works.doom(one, [all_gone, next = countdown.hold()](bool gone) {
      *all_gone &= gone;
      next();
    });
  }
  countdown.await();
}

}  // namespace weft::control
