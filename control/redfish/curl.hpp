// libcurl, loaded on first need: with the thirty libraries behind it, it takes 6 MiB and some milliseconds.
#pragma once

#include <curl/curl.h>

#include <memory>

#include "base/shared_library.hpp"

namespace weft::control {

struct Curl : private base::SharedLibrary {
  /// Throws Errc::system if it cannot be loaded or started.
  static const Curl& get();

  WEFT_IMPORT(curl_easy_cleanup);
  WEFT_IMPORT(curl_easy_getinfo);
  WEFT_IMPORT(curl_easy_init);
  WEFT_IMPORT(curl_easy_setopt);
  WEFT_IMPORT(curl_easy_strerror);
  WEFT_IMPORT(curl_free);
  WEFT_IMPORT(curl_global_init);
  WEFT_IMPORT(curl_multi_add_handle);
  WEFT_IMPORT(curl_multi_cleanup);
  WEFT_IMPORT(curl_multi_info_read);
  WEFT_IMPORT(curl_multi_init);
  WEFT_IMPORT(curl_multi_perform);
  WEFT_IMPORT(curl_multi_poll);
  WEFT_IMPORT(curl_multi_remove_handle);
  WEFT_IMPORT(curl_multi_setopt);
  WEFT_IMPORT(curl_multi_wakeup);
  WEFT_IMPORT(curl_slist_append);
  WEFT_IMPORT(curl_slist_free_all);
  WEFT_IMPORT(curl_url);
  WEFT_IMPORT(curl_url_cleanup);
  WEFT_IMPORT(curl_url_get);
  WEFT_IMPORT(curl_url_set);

  template <auto end>
  struct Ender {
    void operator()(auto* object) const noexcept { (get().*end)(object); }
  };
  template <class T, auto end>
  using Owned = std::unique_ptr<T, Ender<end>>;

 private:
  Curl();
};

}  // namespace weft::control
