package agent

import (
	"image"
	"image/color"
	"image/png"
	"strings"
)

// Banner returns a PNG of the shop's front, with or without a sale badge.
func Banner(sale bool) string {
	picture := image.NewRGBA(image.Rect(0, 0, 320, 120))
	for y := range picture.Rect.Dy() {
		for x := range picture.Rect.Dx() {
			picture.SetRGBA(x, y, bannerPixel(image.Pt(x, y), sale))
		}
	}
	var file strings.Builder
	_ = png.Encode(&file, picture) // writing to memory cannot fail
	return file.String()
}

func bannerPixel(p image.Point, sale bool) color.RGBA {
	white := color.RGBA{255, 255, 255, 255}
	within := func(x, y, radius int) bool { return (p.X-x)*(p.X-x)+(p.Y-y)*(p.Y-y) <= radius*radius }
	if sale && within(268, 78, 28) {
		slash := within(268, 78, 19) && max(p.X+p.Y-346, 346-p.X-p.Y) <= 2
		if slash || within(259, 69, 5) || within(277, 87, 5) { // a percent sign
			return white
		}
		return color.RGBA{214, 69, 54, 255}
	}
	stripe := p.X / 32
	awning := p.Y < 22 || within(stripe*32+16, 22, 16)
	switch {
	case awning && stripe%2 == 0, p.In(image.Rect(140, 54, 180, 120)): // the door too
		return color.RGBA{47, 107, 79, 255}
	case awning:
		return white
	case p.In(image.Rect(28, 54, 116, 100)), p.In(image.Rect(204, 54, 292, 100)): // the windows
		return color.RGBA{176, 212, 220, 255}
	}
	return color.RGBA{233, 220, 196, 255}
}
