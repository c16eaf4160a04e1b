/* What ThreadSanitizer is told in every PE. */

/* The memory server stands for an adapter: other processes order what it does, which no sanitizer sees. */
__attribute__((visibility("default"))) const char* __tsan_default_suppressions(void) {
  return "race:Loop::serve_fabric\nrace:Responder::may_sleep\n";
}

/* A suppression needs the server's stack to be in the history still. The list of addresses that have raced is
 * searched for each word of a transfer, which takes minutes for a large one. */
__attribute__((visibility("default"))) const char* __tsan_default_options(void) {
  return "history_size=7:suppress_equal_addresses=0";
}
