// Runs the digit classifier's engine on handwritten samples: classify_digits ENGINE SAMPLES.csv

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <ingot/ingot.hpp>
#include <sstream>

namespace {

constexpr int side = 8;
constexpr int classes = 10;

struct Samples {
  std::vector<int> labels;
  std::vector<float> pixels;
};

struct Answer {
  int digit;
  float probability;
};

Samples read_samples(const std::string& path) {
  Samples samples;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::replace(line.begin(), line.end(), ',', ' ');
    std::istringstream numbers(line);
    int label = 0;
    if (numbers >> label) samples.labels.push_back(label);
    for (float pixel = 0; numbers >> pixel;) samples.pixels.push_back(pixel);
  }
  if (samples.labels.empty()) throw std::runtime_error("found no samples in " + path);
  return samples;
}

std::vector<Answer> best_answers(const std::vector<float>& probabilities) {
  std::vector<Answer> answers;
  for (auto row = probabilities.begin(); probabilities.end() - row >= classes; row += classes) {
    const auto best = std::max_element(row, row + classes);
    answers.push_back({static_cast<int>(best - row), *best});
  }
  return answers;
}

void draw(const Samples& samples, const std::vector<Answer>& answers, size_t count) {
  const std::string shades = " .:+#@";
  for (int row = 0; row < side; ++row) {
    for (size_t sample = 0; sample < count; ++sample) {
      const float* pixels = &samples.pixels[(sample * side + row) * side];
      for (int column = 0; column < side; ++column) {
        std::putchar(shades.at(static_cast<size_t>(pixels[column]) / 3));
      }
      std::printf("  ");
    }
    std::printf("\n");
  }
  for (size_t sample = 0; sample < count; ++sample) {
    std::printf("%d (%3.0f%%)  ", answers[sample].digit, 100 * answers[sample].probability);
  }
  std::printf("\n\n");
}

}  // namespace

int main(int count, char** words) try {
  if (count != 3) throw std::runtime_error("usage: classify_digits ENGINE SAMPLES.csv");
  const Samples samples = read_samples(words[2]);
  const size_t total = samples.labels.size();

  const ingot::Engine engine = ingot::Engine::load(words[1]);
  ingot::Context context(engine);
  const ingot::Tensor images = ingot::Tensor::of<float>({static_cast<int64_t>(total), 1, side, side}, samples.pixels);
  const std::vector<Answer> answers = best_answers(context.run({images}).at(0).values<float>());

  size_t right = 0;
  for (size_t sample = 0; sample < total; ++sample) right += answers.at(sample).digit == samples.labels[sample];
  std::vector<double> times = context.time({images}, 21);
  std::sort(times.begin(), times.end());

  draw(samples, answers, std::min<size_t>(total, 8));
  std::printf("Read %zu of %zu handwritten digits correctly, in %.3f ms for all of them on %s.\n", right, total,
              times[times.size() / 2], engine.device().c_str());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
