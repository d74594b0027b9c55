// Print the objects that a compiled detector finds in a picture, which is a binary PPM with no comments.
//
//   detect < picture.ppm
//
// docs/modules.md has the commands that write net.so and net.h, and build this.
#include <stdio.h>
#include <stdlib.h>

#include "net.h"

static unsigned char input[NET_HEIGHT][NET_WIDTH][3];

static int fail(const char *cause) {
  fprintf(stderr, "detect: %s\n", cause);
  return 1;
}

// To the nearest pixel. A camera or a library of pictures would do better.
static void stretch(const unsigned char *pixels, size_t width, size_t height) {
  for (size_t y = 0; y < NET_HEIGHT; y++)
    for (size_t x = 0; x < NET_WIDTH; x++)
      for (size_t channel = 0; channel < 3; channel++)
        input[y][x][channel] = pixels[(y * height / NET_HEIGHT * width + x * width / NET_WIDTH) * 3 + channel];
}

int main(void) {
  unsigned short width, height;
  if (scanf("P6 %hu %hu 255%*c", &width, &height) != 2) return fail("the input is not a PPM");
  unsigned char *pixels = malloc((size_t)width * height * 3);
  if (!pixels || fread(pixels, (size_t)width * height * 3, 1, stdin) != 1) return fail("the picture is cut short");
  stretch(pixels, width, height);
  free(pixels);

  const char *error;
  net_t *net = net_open(0, &error);
  if (!net) return fail(error);

  net_run(net, &input[0][0][0]);
  const net_detection *found;
  for (size_t count = net_detections(net, &found); count--; found++)
    printf("%s %.2f, from (%.0f, %.0f) to (%.0f, %.0f)\n", net_label((int)found->label), found->score,
           found->left * width, found->top * height, found->right * width, found->bottom * height);

  net_close(net);
  return 0;
}
