// Matches two rectified PGM images and writes their disparity as PFM.
//
//     disparity LEFT.pgm RIGHT.pgm OUT.pfm
#include <stdio.h>
#include <stdlib.h>
#include <vergence.h>

// Padded rows behind a pointer and a stride, as in a cv::Mat.
typedef struct {
    unsigned char* data;
    size_t cols, rows, step;
} Mat;

static void require(int holds, const char* subject, const char* problem) {
    if (holds) return;
    fprintf(stderr, "%s: %s\n", subject, problem);
    exit(1);
}

static void check(VergenceStatus status) { require(status == VERGENCE_STATUS_OK, "vergence", vergence_last_error()); }

static Mat read_pgm(const char* path) {
    Mat mat;
    FILE* file = fopen(path, "rb");
    require(file && fscanf(file, "P5 %5zu %5zu 255%*c", &mat.cols, &mat.rows) == 2, path, "is not an 8-bit PGM");
    mat.step = (mat.cols + 63) / 64 * 64;
    mat.data = calloc(mat.rows, mat.step);
    require(mat.data != NULL, path, "is too large");
    for (size_t y = 0; y < mat.rows; y++) require(fread(mat.data + y * mat.step, 1, mat.cols, file) == mat.cols, path, "is cut short");
    fclose(file);
    return mat;
}

static VergenceImage view(Mat mat) { return (VergenceImage){mat.data, mat.rows * mat.step, mat.step, mat.cols, mat.rows}; }

int main(int argc, char** argv) {
    require(argc == 4, "usage", "disparity LEFT.pgm RIGHT.pgm OUT.pfm");
    Mat left = read_pgm(argv[1]), right = read_pgm(argv[2]);

    VergenceConfig* config;
    VergenceEngine* engine;
    VergenceResults* results;
    VergenceArray disparity;
    check(vergence_config_new(left.cols, left.rows, "gray8", &config));
    check(vergence_config_set_settings(config, "disparities = 64"));
    check(vergence_engine_new(config, &engine));
    puts(vergence_engine_notices(engine));
    check(vergence_engine_process(engine, view(left), view(right), &results));
    check(vergence_results_array(results, "disparity", &disparity));

    FILE* out = fopen(argv[3], "wb");
    require(out != NULL, argv[3], "cannot be written");
    fprintf(out, "Pf\n%zu %zu\n-1.0\n", disparity.width, disparity.height);
    for (size_t y = disparity.height; y-- > 0;)
        fwrite((const char*)disparity.data + y * disparity.stride_bytes, sizeof(float), disparity.width, out);
    require(!ferror(out) && fclose(out) == 0, argv[3], "cannot be written");

    vergence_results_free(results);
    vergence_engine_free(engine);
    vergence_config_free(config);
    free(left.data);
    free(right.data);
    return 0;
}
