/* A library that allocates before `main`, and after it. */
#include <stdlib.h>
#include <string.h>

char* early_text;

__attribute__((constructor)) static void before(void) {
  early_text = calloc(1, 100);
  if (early_text != NULL) memcpy(early_text, "early", 5);
}

__attribute__((destructor)) static void after(void) { free(realloc(early_text, 100000)); }
