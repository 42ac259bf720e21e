#include "base.h"

#include <cstdarg>
#include <cstdio>

namespace emu {

static std::string format_list(const char* pattern, va_list values) {
  char text[1024];
  vsnprintf(text, sizeof text, pattern, values);
  return text;
}

std::string format(const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  std::string text = format_list(pattern, values);
  va_end(values);
  return text;
}

void fail(const char* kind, const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  Fault fault{kind, format_list(pattern, values)};
  va_end(values);
  throw fault;
}

}  // namespace emu
