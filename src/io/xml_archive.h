// A zip archive of XML parts, as a workbook is. Parts are parsed as they decompress, and never held whole.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/function_ref.h"

struct zip;

namespace foldwise {

// Names come without their namespace prefix, which differs between the programs that write workbooks.
struct XmlTag {
  std::string_view name;
  // Names and values in turn, then a null.
  const char** attributes = nullptr;

  // Empty if absent.
  [[nodiscard]] std::string_view get_attribute(std::string_view attribute_name) const;
};

class XmlArchive {
 public:
  using OnOpen = FunctionRef<void(const XmlTag&)>;
  // Gets an element's name, and the text since the last tag.
  using OnClose = FunctionRef<void(std::string_view, std::string_view)>;

  // `contents` must outlive the archive. `name` is its name in messages.
  XmlArchive(std::string_view contents, std::string name);

  [[nodiscard]] const std::string& get_name() const { return name_; }
  [[nodiscard]] bool has_part(const std::string& part) const;
  void parse_part(const std::string& part, OnOpen on_open, OnClose on_close) const;
  void parse_part(const std::string& part, OnOpen on_open) const;
  [[noreturn]] void throw_corrupt_file_error(std::string_view cause) const;

 private:
  std::string name_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
};

}  // namespace foldwise
