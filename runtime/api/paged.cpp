// <weft/c/paged.h>
#include "runtime/api/boundary.hpp"
#include "runtime/paging/view.hpp"

using namespace weft;
using namespace weft::runtime::api;
using paging::View;

weft_status weft_paged_open(weft_region* region, const weft_paged_options* options, weft_paged** view) {
  return guard([&] {
    weft_paged*& result = required(view, "view");
    const runtime::Region& core = runtime::region_of(&required(region, "region"));
    core.runtime().check_process();
    const weft_paged_options given = read_struct(&required(options, "options"));
    check_flags(given.flags, WEFT_BLANK);
    result = new View(core, given);
  });
}

void weft_paged_close(weft_paged* view) { runtime::destroy_unless_inherited(static_cast<View*>(view)); }

void* weft_paged_data(const weft_paged* view) { return static_cast<const View*>(view)->bytes().data(); }

weft_status weft_paged_hint(weft_paged* view, weft_hint hint, uint64_t offset, uint64_t size) {
  return guard([&] { static_cast<View&>(required(view, "view")).hint(hint, offset, size); });
}

weft_status weft_paged_query(weft_paged* view, weft_paged_stats* stats) {
  return guard(
      [&] { write_struct(&required(stats, "stats"), static_cast<View&>(required(view, "view")).stats()); });
}
