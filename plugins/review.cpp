#include "plugins/review.hpp"

#include <elf.h>

#include <algorithm>
#include <set>

#include "base/fd.hpp"
#include "base/text.hpp"
#include "plugins/layout.hpp"
#include "plugins/private_files.hpp"

namespace cordon::plugins {
namespace {

namespace fs = std::filesystem;

std::string_view elf_part(std::string_view file, std::uint64_t offset, std::uint64_t size) {
  if (offset > file.size() || size > file.size() - offset) throw Error(Code::invalid, "is cut short or damaged");
  return file.substr(offset, size);
}

template <class Entry>
Entry elf_entry(std::string_view file, std::uint64_t table, std::uint64_t index = 0) {
  Entry entry{};
  elf_part(file, table + index * sizeof entry, sizeof entry).copy(reinterpret_cast<char*>(&entry), sizeof entry);
  return entry;
}

// Reads the symbols from the section headers. Nothing if the file has none, which the dynamic linker does not mind.
std::optional<std::set<std::string_view>> exported_symbols(std::string_view file) {
  if (!file.starts_with(ELFMAG)) throw Error(Code::invalid, "is not a shared object; build it with -shared -fPIC");
  const auto head = elf_entry<Elf64_Ehdr>(file, 0);
  if (head.e_ident[EI_CLASS] != ELFCLASS64 || head.e_type != ET_DYN) {
    throw Error(Code::invalid, "is not a 64-bit shared object; build it with -shared -fPIC");
  }
  for (unsigned i = 0; i < head.e_shnum; ++i) {
    const auto section = elf_entry<Elf64_Shdr>(file, head.e_shoff, i);
    if (section.sh_type != SHT_DYNSYM) continue;
    const auto strings = elf_entry<Elf64_Shdr>(file, head.e_shoff, section.sh_link);
    const auto names = elf_part(file, strings.sh_offset, strings.sh_size);
    std::set<std::string_view> symbols;
    for (std::uint64_t index = 0; index < section.sh_size / sizeof(Elf64_Sym); ++index) {
      const auto symbol = elf_entry<Elf64_Sym>(file, section.sh_offset, index);
      const auto name = names.substr(std::min<std::size_t>(symbol.st_name, names.size()), 64);
      if (symbol.st_shndx != SHN_UNDEF) symbols.insert(name.substr(0, name.find('\0')));
    }
    return symbols;
  }
  return std::nullopt;
}

void review_library(const fs::path& library) {
  const auto file = read_file(library);
  try {
    const auto symbols = exported_symbols(file);
    if (symbols && !symbols->contains("cordon_plugin_abi")) {
      throw Error(Code::invalid, "has no symbol cordon_plugin_abi; write CORDON_PLUGIN; in one of its files");
    }
    if (symbols && !symbols->contains("cordon_plugin_run")) {
      throw Error(Code::invalid, "has no symbol cordon_plugin_run; define that function");
    }
  } catch (const Error& failure) {
    throw error(Code::invalid, "{} {}", printable(library.string()), failure.what());
  }
}

bool precedes_script(const std::vector<std::string>& command, std::size_t word) {
  const auto program = fs::path(command.front()).filename().string();
  if (program.ends_with("sh") || program.starts_with("python")) {
    return command[word].starts_with('-') && !command[word].starts_with("--") && command[word].ends_with('c');
  }
  return (program == "perl" || program == "ruby" || program == "node") && command[word] == "-e";
}

void review_arguments(const fs::path& folder, const Manifest& manifest, std::vector<std::string>& warnings) {
  const auto prefix = std::string(plugin_job_path) + '/';
  for (std::size_t word = 1; word < manifest.command.size(); ++word) {
    const auto& text = manifest.command[word];
    const auto used = manifest.arguments.parameters_in(word);
    for (const auto index : used) {
      const auto& parameter = manifest.parameters[index];
      if (parameter.type != ParamType::string || !precedes_script(manifest.command, word - 1)) continue;
      warnings.push_back(fmt::format(
          "{{{}}} is inside a script, so a tenant's text may run as code; pass it after the script", parameter.name));
    }
    std::error_code unreadable;
    if (used.empty() && text.starts_with(prefix) && !fs::exists(folder / text.substr(prefix.size()), unreadable)) {
      warnings.push_back(fmt::format("the command names {}, which is not in the folder", quoted(text)));
    } else if (!text.starts_with('/') && fs::is_regular_file(folder / text, unreadable)) {
      warnings.push_back(fmt::format("a job starts in /job, so write {} for {}", quoted(prefix + text), quoted(text)));
    }
  }
}

}  // namespace

fs::path folder_named_by(const std::string& path) {
  fs::path folder = path;
  if (folder.filename() == manifest_name) folder = folder.has_parent_path() ? folder.parent_path() : ".";
  std::error_code failure;
  if (!fs::exists(folder / manifest_name, failure)) {
    throw error(Code::not_found, "{} is not a plugin's folder: {}", quoted(path),
                failure ? failure.message() : "there is no plugin.toml in it");
  }
  return folder;
}

std::vector<std::string> review(const fs::path& folder, const Manifest& manifest) {
  check_plugin_name((fs::absolute(folder) / "").lexically_normal().parent_path().filename().string());
  if (!manifest.library.empty()) review_library(folder / manifest.library);
  auto warnings = review_private_files(folder, manifest);
  for (const auto& program : missing_programs(manifest)) {
    warnings.push_back(fmt::format("it needs {}, which is not installed here", quoted(program)));
  }
  review_arguments(folder, manifest, warnings);
  return warnings;
}

}  // namespace cordon::plugins
