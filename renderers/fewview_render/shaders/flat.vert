#version 330 core
// The rasteriser's headlight and its rule for coincident faces. pyrender fills in the names in capitals.

layout(location = 0) in vec3 position;
layout(location = NORMAL_LOC) in vec3 normal;
layout(location = TEXCOORD_0_LOC) in vec2 texcoord_0;
layout(location = TEXCOORD_1_LOC) in vec2 cutoff_and_setback;
layout(location = COLOR_0_LOC) in vec4 color_0;

struct Material {
    vec3 emissive_factor;  // the light on a face seen edge on and head on, and 1 / gamma
    sampler2D base_color_texture;
};
uniform Material material;
uniform mat4 V;
uniform mat4 P;

centroid out vec2 uv;
centroid out vec4 colour;
flat out float cutoff;

void main()
{
    vec3 seen = (V * vec4(position, 1)).xyz;
    vec3 facing = mat3(V) * normal;
    if (dot(facing, seen) > 0)
        seen *= 1 + cutoff_and_setback.y;
    gl_Position = P * vec4(seen, 1);
    float gamma = 1 / material.emissive_factor.z;
    vec2 ends = pow(material.emissive_factor.xy, vec2(gamma));
    colour = vec4(pow(color_0.rgb, vec3(gamma)) * mix(ends.x, ends.y, abs(facing.z)), color_0.a);
    uv = texcoord_0;
    cutoff = cutoff_and_setback.x;
}
