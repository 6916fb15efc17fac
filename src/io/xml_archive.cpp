#include "io/xml_archive.h"

#include <expat.h>
#include <fmt/core.h>
#include <zip.h>

#include <exception>
#include <vector>

#include "foldwise/error.h"
#include "io/limits.h"

namespace foldwise {
namespace {

std::string_view strip_namespace_prefix(std::string_view name) { return name.substr(name.find(':') + 1); }

struct XmlParseState {
  XML_Parser parser;
  XmlArchive::OnOpen on_open;
  XmlArchive::OnClose on_close;
  std::string text;
  std::exception_ptr failure;
};

// An exception must not unwind through Expat, which is C.
template <class Call>
void invoke_handler(void* user_data, const Call& call) {
  XmlParseState& state = *static_cast<XmlParseState*>(user_data);
  if (state.failure) return;
  try {
    call(state);
  } catch (...) {
    state.failure = std::current_exception();
    XML_StopParser(state.parser, XML_FALSE);
  }
}

void open_element(void* user_data, const char* name, const char** attributes) {
  invoke_handler(user_data, [&](XmlParseState& state) {
    state.on_open({.name = strip_namespace_prefix(name), .attributes = attributes});
    state.text.clear();
  });
}

void close_element(void* user_data, const char* name) {
  invoke_handler(user_data, [&](XmlParseState& state) {
    state.on_close(strip_namespace_prefix(name), state.text);
    state.text.clear();
  });
}

// Keeps just enough of an overlong text to exceed max_field_bytes.
void add_text(void* user_data, const char* text, int length) {
  invoke_handler(user_data, [&](XmlParseState& state) {
    if (state.text.size() <= max_field_bytes) state.text.append(text, length);
  });
}

}  // namespace

std::string_view XmlTag::get_attribute(std::string_view attribute_name) const {
  for (const char** pair = attributes; *pair != nullptr; pair += 2) {
    if (strip_namespace_prefix(pair[0]) == attribute_name) return pair[1];
  }
  return {};
}

XmlArchive::XmlArchive(std::string_view contents, std::string name)
    : name_(std::move(name)), archive_(nullptr, zip_discard) {
  zip_source_t* const source = zip_source_buffer_create(contents.data(), contents.size(), 0, nullptr);
  if (source == nullptr) throw std::bad_alloc();
  archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
  if (!archive_) {
    zip_source_free(source);
    throw_corrupt_file_error("it is not a whole zip archive");
  }
}

bool XmlArchive::has_part(const std::string& part) const {
  return zip_name_locate(archive_.get(), part.c_str(), ZIP_FL_NOCASE) >= 0;
}

void XmlArchive::parse_part(const std::string& part, OnOpen on_open, OnClose on_close) const {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen(archive_.get(), part.c_str(), ZIP_FL_NOCASE), zip_fclose);
  zip_stat_t declared;
  if (!file || zip_stat(archive_.get(), part.c_str(), ZIP_FL_NOCASE, &declared) != 0) {
    throw_corrupt_file_error(fmt::format("{} cannot be opened", part));
  }
  check_decompressed_size(name_, declared.size);
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(XML_ParserCreate(nullptr),
                                                                            XML_ParserFree);
  if (!parser) throw std::bad_alloc();
  XmlParseState state{.parser = parser.get(), .on_open = on_open, .on_close = on_close};
  XML_SetUserData(parser.get(), &state);
  XML_SetElementHandler(parser.get(), open_element, close_element);
  XML_SetCharacterDataHandler(parser.get(), add_text);

  std::vector<char> block(std::size_t{1} << 16);
  std::size_t decompressed_size = 0;
  for (zip_int64_t count = 1; count > 0;) {
    count = zip_fread(file.get(), block.data(), block.size());
    decompressed_size += count;
    if (count < 0 || decompressed_size > declared.size)
      throw_corrupt_file_error(fmt::format("{} cannot be decompressed", part));
    const XML_Status status = XML_Parse(parser.get(), block.data(), static_cast<int>(count), count == 0);
    if (state.failure) std::rethrow_exception(state.failure);
    if (status != XML_STATUS_OK) throw_corrupt_file_error(fmt::format("{} is not XML", part));
  }
}

void XmlArchive::parse_part(const std::string& part, OnOpen on_open) const {
  parse_part(part, on_open, [](std::string_view /*name*/, std::string_view /*text*/) {});
}

void XmlArchive::throw_corrupt_file_error(std::string_view cause) const {
  throw InputError(fmt::format("{} is damaged: {}. Save it again, as .xlsx or CSV.", name_, cause));
}

}  // namespace foldwise
