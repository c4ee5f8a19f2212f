#include "plugins/command_template.hpp"

#include "base/text.hpp"

namespace cordon::plugins {
namespace {

// The name in a "{name}" at the front of the text, or nothing.
std::string_view placeholder_name(std::string_view text) {
  if (!text.starts_with('{')) return {};
  const auto end = text.find_first_of("{}", 1);
  if (end == std::string_view::npos || text[end] != '}') return {};
  const auto name = text.substr(1, end - 1);
  return is_identifier(name) ? name : std::string_view();
}

std::size_t index_of(std::string_view name, const std::vector<Parameter>& parameters) {
  std::vector<std::string_view> names;
  for (const auto& parameter : parameters) {
    if (parameter.name == name) return names.size();
    names.emplace_back(parameter.name);
  }
  throw error(Code::invalid, "{{{0}}} names no parameter (write {{{{{0}}}}} for those very characters){1}", name,
              did_you_mean(name, names));
}

// A value may start with a dash if the author listed it, or gave a negative minimum.
bool expects_dash(const Parameter& parameter) {
  return parameter.type == ParamType::choice || parameter.whole.min.value_or(0) < 0 ||
         parameter.real.min.value_or(0) < 0;
}

}  // namespace

std::vector<CommandTemplate::Piece> CommandTemplate::parse_word(std::string_view word,
                                                                const std::vector<Parameter>& parameters) {
  std::vector<Piece> pieces;
  const auto add_text = [&](std::string_view text) {
    if (pieces.empty() || pieces.back().parameter) pieces.emplace_back();
    pieces.back().text += text;
  };
  while (!word.empty()) {
    const auto name = placeholder_name(word);
    const auto inner = placeholder_name(word.substr(1));
    std::size_t used = 1;
    if (!name.empty()) {
      const auto index = index_of(name, parameters);
      pieces.push_back({std::string(name), index, expects_dash(parameters[index])});
      used = name.size() + 2;
    } else if (!inner.empty() && word.front() == '$') {
      // A shell's variable.
      used = inner.size() + 3;
      add_text(word.substr(0, used));
    } else if (!inner.empty() && word.front() == '{' && word.substr(inner.size() + 3).starts_with('}')) {
      add_text(word.substr(1, inner.size() + 2));
      used = inner.size() + 4;
    } else {
      add_text(word.substr(0, 1));
    }
    word.remove_prefix(used);
  }
  return pieces;
}

CommandTemplate::CommandTemplate(const std::vector<std::string>& words, const std::vector<Parameter>& parameters) {
  bool options_ended = false;
  for (const auto& word : words) {
    auto& pieces = words_.emplace_back(parse_word(word, parameters));
    // Whether only dashes can precede the next piece of the word, and whether any do.
    bool only_dashes = true;
    bool after_dash = false;
    for (auto& piece : pieces) {
      if (!piece.parameter) {
        only_dashes = only_dashes && piece.text.find_first_not_of('-') == std::string::npos;
        after_dash = only_dashes;
        continue;
      }
      if (words_.size() == 1)
        throw error(Code::invalid, "the program's name cannot hold a parameter: {}", quoted(word));
      if (after_dash && !options_ended && parameters[*piece.parameter].type == ParamType::string) {
        throw error(Code::invalid, "{} would let a tenant choose an option; make {} an enum", quoted(word),
                    quoted(piece.text));
      }
      piece.may_lead_with_dash = piece.may_lead_with_dash || options_ended;
    }
    options_ended = options_ended || word == "--";
  }
}

std::vector<std::string> CommandTemplate::expand(const std::vector<std::string>& values) const {
  std::vector<std::string> command;
  command.reserve(words_.size());
  for (const auto& pieces : words_) {
    auto& word = command.emplace_back();
    for (const auto& piece : pieces) {
      const auto& text = piece.parameter ? values[*piece.parameter] : piece.text;
      // An empty value at the front would move the dash of the text after it there.
      const auto& culprit = piece.parameter ? piece : pieces.front();
      if (word.empty() && text.starts_with('-') && !culprit.may_lead_with_dash) {
        throw error(Code::invalid, "parameter {}: an argument that starts with {} would be read as an option",
                    quoted(culprit.text), quoted(text));
      }
      word += text;
    }
  }
  return command;
}

std::vector<std::size_t> CommandTemplate::parameters_in(std::size_t word) const {
  std::vector<std::size_t> indexes;
  for (const auto& piece : words_.at(word)) {
    if (piece.parameter) indexes.push_back(*piece.parameter);
  }
  return indexes;
}

}  // namespace cordon::plugins
