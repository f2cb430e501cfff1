#pragma once

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/data.hpp"
#include "support/temp_dir.hpp"

namespace cuelbo::test {

/// Runs the program, as a user would.
class Program : public testing::Test {
 protected:
  using Arguments = std::vector<std::string>;

  struct Result {
    int status;
    std::string out;
    std::string err;
  };

  /// Arguments must not hold single quotes. The device is the CPU unless they name one.
  [[nodiscard]] Result run(const Arguments& arguments) const {
    std::string command = launcher_ + " '" + environment("CUELBO_PROGRAM", CUELBO_PROGRAM) + "'";
    for (const std::string& argument : arguments) command += " '" + argument + "'";
    if (command.find("--device") == std::string::npos && !arguments.empty()) {
      command += " --device cpu";
    }
    command += " >'" + file("out") + "' 2>'" + file("err") + "' " + afterwards_;
    const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
    return {WEXITSTATUS(status), contents("out"), contents("err")};
  }

  [[nodiscard]] nlohmann::json json(Arguments arguments) const {
    arguments.emplace_back("--json");
    const Result result = run(arguments);
    EXPECT_EQ(result.status, 0) << result.err;
    return nlohmann::json::parse(result.out);
  }

  void expect_refusal(const Arguments& arguments, const std::string& cause, int status = 2) const {
    const Result result = run(arguments);
    EXPECT_EQ(result.status, status) << result.err;
    EXPECT_EQ(result.out, "");
    EXPECT_THAT(result.err, testing::HasSubstr(cause));
  }

  [[nodiscard]] std::string file(const std::string& name) const { return folder_.path() / name; }

  /// Shell text for before and after the command.
  std::string launcher_;
  std::string afterwards_;
  TempDir folder_;
  const std::string pima_ = data_file("pima.csv");

 private:
  [[nodiscard]] std::string contents(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(file(name)).rdbuf();
    return text.str();
  }
};

}  // namespace cuelbo::test
