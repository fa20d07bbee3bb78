#version 330 core
#extension GL_ARB_sample_shading : require

struct Material {
    vec3 emissive_factor;
    sampler2D base_color_texture;
};
uniform Material material;

centroid in vec2 uv;
centroid in vec4 colour;
flat in float cutoff;

out vec4 frag_color;

void main()
{
    vec4 lit = vec4(pow(max(colour.rgb, 0), vec3(material.emissive_factor.z)), colour.a);
    vec4 shown = lit * texture(material.base_color_texture, uv);
    // As in the rasteriser, a blended face covers as many of four samples as its opacity says.
    int samples = cutoff < 0 ? int(4 * shown.a + 0.5) : 4 * int(shown.a >= cutoff - 1e-6);
    gl_SampleMask[0] = ((1 << samples) - 1) * 0x1111;
    frag_color = vec4(shown.rgb, 1);
}
